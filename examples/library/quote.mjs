import { createToolbooth, defineTool, Type } from 'toolbooth';

const quote = defineTool({
  name: 'shipping_quote',
  description: 'Price a parcel, in cents.',
  risk: 'safe',
  inputSchema: Type.Object({
    country: Type.String({ pattern: '^[A-Z]{2}$', description: 'An ISO code, such as DE.' }),
    kilograms: Type.Number({ exclusiveMinimum: 0, maximum: 30 }),
    speed: Type.Enum(['standard', 'express'], { default: 'standard' }),
    insured_cents: Type.Union([Type.Integer({ minimum: 1 }), Type.Null()], { description: 'Null for no insurance.' }),
    discount_percent: Type.Integer({ minimum: 0, maximum: 100, default: 0 }),
  }),
  hidden: ['discount_percent'],
  run({ country, kilograms, speed, insured_cents: insured, discount_percent: discount }, { dependencies }) {
    const carriage = Math.ceil(kilograms) * dependencies.centsPerKilogram(country) * (speed === 'express' ? 2 : 1);
    return { cents: Math.round((carriage * (100 - discount)) / 100 + (insured ?? 0) / 100) };
  },
});

const booth = await createToolbooth({
  config: { database: 'memory' },
  tools: [quote],
  dependencies: { centsPerKilogram: (country) => (country === 'DE' ? 400 : 900) },
});

async function show(label, args, options) {
  const { output } = await booth.execute({ name: 'shipping_quote', arguments: args }, options);
  console.log(`${label}: ${output}`);
}

const [{ input_schema: schema }] = booth.schemas('anthropic', { tools: ['shipping_quote'] }).tools;
console.log(`The model sees: ${Object.keys(schema.properties).join(', ')}.`);
const parcel = { country: 'DE', kilograms: '2.5', insured_cents: null };
await show('Uninsured', parcel);
await show('Insured', { ...parcel, insured_cents: 20_000 });
await show('Too heavy', { ...parcel, kilograms: 45 });
await show('A discount from the model', { ...parcel, discount_percent: 50 });
await show('A discount from the application', { ...parcel, discount_percent: 50 }, { includeHidden: true });
await booth.close();
