import { Type } from '../../src/sdk/index.ts';

/** A tool with no arguments that is safe, unless `rest` says otherwise. */
export function tool(name: string, rest: object = {}) {
  return {
    name,
    description: `The ${name} tool.`,
    risk: 'safe',
    inputSchema: Type.Object({}),
    run: () => 'done',
    ...rest,
  };
}

/** A promise that the test settles. */
export function signal<Value = void>() {
  let fire: (value: Value) => void = () => {};
  const fired = new Promise<Value>((resolve) => {
    fire = resolve;
  });
  return { fire, fired };
}

/** A tool that notes each run, and ends only when the test lets it or, if it is `obedient`, when it is told to stop. */
export function gatedTool(name: string, { obedient = true, ...rest }: Record<string, unknown> = {}) {
  const runs: string[] = [];
  const [started, gate] = [signal<string>(), signal()];
  const definition = tool(name, {
    inputSchema: Type.Object({ n: Type.Optional(Type.Integer()) }),
    run(_args, ctx) {
      runs.push(ctx.callId);
      started.fire(ctx.callId);
      return new Promise((resolve, reject) => {
        void gate.fired.then(() => resolve('through'));
        if (obedient) ctx.signal.addEventListener('abort', () => reject(ctx.signal.reason));
      });
    },
    ...rest,
  });
  return { definition, runs, started: started.fired, open: gate.fire };
}

/** A tool that notes the arguments of each run, and gives them back. */
export function echoTool(name: string, inputSchema: object, rest: object = {}) {
  const runs: unknown[] = [];
  const run = (args) => {
    runs.push(args);
    return args;
  };
  return { definition: tool(name, { inputSchema, run, ...rest }), runs };
}
