import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { textOfPages } from '../../src/tools/pdf/read.ts';
import extract from '../../src/tools/pdf/worker.ts';

/** One page of a file of test/fixtures/pdf, which make.sh makes, or of the given bytes. */
async function read(source: string | Buffer, page = 1, format: 'text' | 'markdown' = 'text') {
  const bytes =
    typeof source === 'string' ? readFileSync(new URL(`../fixtures/pdf/${source}.pdf`, import.meta.url)) : source;
  const result = await extract({ bytes: new Uint8Array(bytes), first: page, last: page, format });
  if ('fault' in result) throw new Error(result.fault);
  return textOfPages({ ...result, name: '', nextPage: undefined }, format);
}

/** A PDF of one page, for what no producer here can be made to write. Objects from 5 on are `more`. */
function written({ content = '', catalog = '', page = '', resources = '', fonts = '', more = [] as string[] }) {
  const objects = [
    `<< /Type /Catalog /Pages 2 0 R ${catalog} >>`,
    '<< /Type /Pages /Count 1 /Kids [3 0 R] >>',
    `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R ${page} /Resources << /Font << ${FONT} ${fonts} >> ${resources} >> >>`,
    stream(content),
    ...more,
  ];
  const body = objects.map((object, at) => `${at + 1} 0 obj\n${object}\nendobj\n`).join('');
  return Buffer.from(`%PDF-1.7\n${body}trailer\n<< /Root 1 0 R >>\n`, 'latin1');
}
const FONT = '/F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>';
const stream = (content: string, keys = '') => `<< /Length ${content.length} ${keys} >>\nstream\n${content}\nendstream`;
const put = (x: number, y: number, text: string) => `BT /F 10 Tf ${x} ${y} Td (${text}) Tj ET\n`;
const rule = (from: number, to: number, y: number) => `${from} ${y} m ${to} ${y} l S\n`;
/** Rows are written with a bar between cells, since tabs cannot be counted by eye. */
const rows = (...lines: string[]) => `\n${lines.join('\n').replaceAll('|', '\t')}\n`;

const HEADER = 'Item|Debit|Credit|Balance';
const LEDGER = rows(HEADER, 'Flour|250.00||750.00', 'Takings||1,400.50|2,150.50', 'Yeast|9.10||2,141.40');
const CONTINUED = '[The table continues. Its header is repeated here.]';

describe.for(['ledger-chromium', 'ledger-writer'])('%s', (name) => {
  test.for([
    [
      'headings flush left and figures flush right',
      [HEADER, 'Opening|||1,000.00', 'Flour|250.00||750.00', 'Market takings||1,400.50|2,150.50'],
    ],
    ['centred headings', [HEADER, 'Refund||40.00|40.00', 'Salt|5.00||35.00']],
    ['cells as close as words', [HEADER, 'Refund||1240.00|1240.00', 'Butter|1005.00||235.00']],
    [
      'wrapped and spanning cells',
      [
        '|Debit|Credit|',
        'Repair of the second oven, with a new door and hinges|300.00||-300.00',
        'Insurance||280.00|-20.00',
        'Carried forward to the next month of the year|||-20.00',
      ],
    ],
  ] as const)('cells keep their columns with %s', async ([, lines]) => {
    expect(await read(name)).toContain(rows(...lines));
  });

  test('Markdown has a table with its empty cells', async () => {
    expect(await read(name, 1, 'markdown')).toContain(
      '\n\n| Item | Debit | Credit | Balance |\n| --- | --- | --- | --- |\n| Refund |  | 40.00 | 40.00 |\n',
    );
  });

  test('a table of running text is read by rows, and not as two columns', async () => {
    const text = await read(name, 2);
    expect(text).toMatch(/\nthe baker delivers .* flooded\tthe customer pays .* morning\n/);
    expect(text).toMatch(/\nthe baker replaces .* same day\tthe customer reports .* look at it\n/);
  });

  test.for(['text', 'markdown'] as const)('raised, lowered and struck-out text is marked in %s', async (format) => {
    const text = await read(name, 2, format);
    expect(text).toContain('The mill ground 10⁶ grains, each of 10⁻³ kg, for 250³ customers.');
    expect(text).toContain('Add H₂O to x_i on 12 m² by the 21st for $19⁹⁹, or 2^(n+1) times.');
    expect(text).toContain('The price is ~~45.00~~ 39.00 for an efficient office, at −5 degrees.');
  });
});

describe('tables', () => {
  test.for([
    ['column by column', 1],
    ['backwards', 2],
    ['on its side', 3],
    ['as lines in a fixed-width font', 4],
    ['under two watermarks', 5],
  ] as const)('one that is drawn %s reads the same', async ([, page]) => {
    expect(await read('orders', page)).toBe(`[Page ${page} of 6]${LEDGER}${page === 5 ? 'COPY\nDRAFT\n' : ''}`);
  });

  test('a rule that is just as wide as the rows around it is no fraction bar', async () => {
    const line = (y: number, port: string, tonnes: string) => put(60, y, port) + put(143.3, y, tonnes);
    const table = line(700, 'Leith', '312') + line(688, 'Oban', '196') + rule(60, 160, 684) + line(674, 'Total', '508');
    expect(await read(written({ content: table }))).toContain(rows('Leith|312', 'Oban|196', 'Total|508'));
    const pair = line(688, 'Oban', '196') + rule(60, 160, 684) + line(674, 'Total', '196');
    expect(await read(written({ content: pair }))).toContain(rows('Oban|196', 'Total|196'));
    const sum = put(60, 700, '312') + put(60, 688, '196') + rule(60, 76.7, 684) + put(60, 674, '508');
    expect(await read(written({ content: sum }))).toContain(rows('312', '196', '508'));
  });

  test('a figure is parted from a remark in lower case beside it, but not from its own justified line', async () => {
    const line = (y: number, item: string, rest: string) =>
      `${put(60, y, item)}BT /F 10 Tf 150 ${y} Td [${rest}] TJ ET\n`;
    const content = [
      put(60, 700, 'Item') + put(145, 700, 'Qty') + put(200, 700, 'Remark'),
      line(685, 'Rope', '(19) -650 (late)'),
      line(670, 'Paint', '(60) -650 (on order)'),
      line(655, 'Ice', '(47)'),
    ].join('');
    expect(await read(written({ content }))).toContain(
      rows('Item|Qty|Remark', 'Rope|19|late', 'Paint|60|on order', 'Ice|47|'),
    );
    const terms = line(700, 'Item', '(Terms)') + line(680, 'Rope', '(within) -650 (30) -650 (days)');
    expect(await read(written({ content: terms }))).toContain(rows('Item|Terms', 'Rope|within 30 days'));
  });

  test('turned headings stay over their columns', async () => {
    expect(await read('orders', 6)).toContain(rows('Loaf|Monday|Tuesday|Friday', 'Rye|x||x', 'Spelt||x|'));
  });

  test("TeX's narrow gaps, and titles over several columns", async () => {
    const text = await read('paper');
    expect(text).toContain(rows(HEADER, 'Opening|||1,000.00', 'Flour|1,250.00||−250.00', 'Takings||1,400.50|1,150.50'));
    expect(text).toContain(
      rows('|North|North|South|South', 'Loaf|Baked|Sold|Baked|Sold', 'Rye|120||80|75', 'Spelt||14||9'),
    );
  });

  test("groff's justified cell and decimal alignment", async () => {
    expect(await read('ledger-groff')).toContain(
      rows(
        HEADER,
        'Repair of the second oven, with a new door|300.00||700.00',
        'Insurance||280.5|980.50',
        'We sold 250³ loaves.',
      ),
    );
  });

  test('rows of one figure each, and a column with nothing in it', async () => {
    expect(await read('sparse', 1)).toContain(rows('Debit|Credit', '|10', '20|', '|30'));
    expect(await read('sparse', 2)).toContain(rows(HEADER, 'Stall||60.00|60.00', 'Wedding||800.00|860.00'));
  });

  test.for([
    ['statement', 2, 'Stall||60.00|2,201.40'],
    ['statement', 3, 'Refund||8.60|3,010.00'],
    ['ledger-calc', 2, 'Day 52||10|1270'],
  ] as const)('a call that starts at a page with no header finds it (%s, page %i)', async ([name, page, row]) => {
    expect(await read(name, page)).toContain(rows(CONTINUED, HEADER, row));
  });

  test('a table in one of two columns of prose stays in its column', async () => {
    expect((await read('paper', 2, 'markdown')).split('\n\n').slice(1)).toEqual([
      expect.stringMatching(/^The bakery opens [^\t|]* beside the window\.$/),
      '| Day | In | Out |\n| --- | --- | --- |\n| Monday |  | 12 |\n| Friday | 30 |  |',
      expect.stringMatching(/^Deliveries leave [^\t|]* northern marshes\.\n$/),
    ]);
  });
});

describe('glyphs', () => {
  test.for([
    'We sold 250¹ loaves and 10⁶ seeds of 10⁻³ grams.',
    '¹Counted twice.',
    'Let x_i² ≠ y_(ij) and a ∉ B for H₂O.',
    'Use 3 1/2 cups, or √(x + 1) of them:',
    'r = (a + b)/(2c) − 1',
    'The café of Señor Müller, a naïve garçon, is at the École office.',
    'This is 120 in poor man’s bold.',
  ])('TeX: %s', async (line) => {
    expect((await read('paper')).split('\n')).toContain(line);
  });

  test('a root keeps its sign beside a fraction', async () => {
    const fraction = put(60, 707, '3') + rule(60, 65.6, 702.5) + put(60, 693, '2');
    const root = `BT /S 10 Tf 77 708.5 Td (\\326) Tj ET\n${rule(82.5, 88.1, 709)}${put(82.5, 700, '5')}`;
    const symbol = '/S << /Type /Font /Subtype /Type1 /BaseFont /Symbol >>';
    const pdf = written({ content: fraction + put(68.5, 700, '+') + root, fonts: symbol });
    expect(await read(pdf)).toBe('[Page 1 of 1]\n3/2 + √5\n');
  });

  test('a short rule between two words is an underscore, and one under a letter is not', async () => {
    const name = put(60, 700, 'hull') + rule(76.2, 79.21, 700.2) + put(79.2, 700, 'id');
    const underlined = put(60, 680, 'hull') + rule(75.6, 78.4, 679.6) + put(75.6, 680, 'td');
    expect(await read(written({ content: name + underlined }))).toContain(rows('hull_id', 'hulltd'));
  });

  test('a caret that is drawn large and low does not make the words beside it raised', async () => {
    const caret = (x: number) => `BT /F 14 Tf ${x} 696 Td (\\210) Tj ET\n`;
    const content = caret(60) + put(64.7, 700, 'rye') + caret(78.6) + put(83.3, 700, 'oat') + caret(97.2);
    expect(await read(written({ content }))).toContain(rows('ˆryeˆoatˆ'));
  });

  /** Draws each piece by itself, a space after the last, as groff does where the font changes. */
  const pieces = (y: number, ...texts: string[]) =>
    `BT /F 10 Tf 60 ${y} Td ${texts.map((text) => `[(${text}) -278] TJ`).join(' ')} ET\n`;

  test('a word of one letter is not taken for letter-spacing', async () => {
    const content = pieces(700, 'The boat lies at berth', 'n', 'for the night.');
    expect(await read(written({ content }))).toContain('\nThe boat lies at berth n for the night.\n');
  });

  test('prose that writes only some of its spaces is no table', async () => {
    const lines = [
      ['Ask the', 'pilot', 'for a berth, and tell the', 'harbour', 'office.'],
      ['Ask the', 'clerk', 'for a receipt, and pay the', 'dues', 'there.'],
      ['Ask the', 'master', 'for leave before the', 'tide', 'turns.'],
    ];
    const content = lines.map((line, at) => pieces(700 - 12 * at, ...line)).join('');
    expect(await read(written({ content }))).toContain(rows(...lines.map((line) => line.join(' '))));
  });

  test('what is printed twice is read once, and what collides is kept apart', async () => {
    expect((await read('overlaps')).trim().split('\n').slice(1)).toEqual([
      'Bold total 1100',
      'Shadow 88',
      'All 1001',
      'Due 100 [overprinted: 180]',
      '1,250.00\t3,400.00',
      '125\t340',
      'Name: Rye',
      'Risen 10⁶ and CO₂',
      'Late 250³',
      'Year 2024',
    ]);
  });

  test('text that is painted over, or white on white, is left out with a note', async () => {
    expect(await read('overlaps', 2)).toBe(
      '[Page 2 of 4]\nPay 400 today\nWhite on black\nUnder a marker\n[Text that is covered or invisible on this page is left out.]\n',
    );
  });

  test('a layer that is switched off, and text beyond the edge, are not read', async () => {
    const pdf = written({
      content: `${put(60, 700, 'Shown')}/OC /L BDC ${put(60, 680, 'Answers')} EMC ${put(700, 660, 'Beyond')}`,
      catalog: '/OCProperties << /OCGs [5 0 R] /D << /OFF [5 0 R] >> >>',
      resources: '/Properties << /L 5 0 R >>',
      more: ['<< /Type /OCG /Name (Answers) >>'],
    });
    expect(await read(pdf)).toBe('[Page 1 of 1]\nShown\n');
  });

  test('letter-spacing does not break a number, and text that a cell cuts off stays in that cell', async () => {
    const spaced = `q 3 Tc ${put(60, 700, 'IN THE YEAR 2024')} Q`;
    const cut = `q 55 590 60 30 re W n ${put(60, 600, 'A long description of it')} Q ${put(120, 600, '12.50')}`;
    expect(await read(written({ content: `${spaced} ${cut}` }))).toMatch(
      /\nIN THE YEAR 2024\nA long description of it\s12\.50\n/,
    );
  });

  test('a hyphen that ends a line of ragged text is kept, in a word and in a range', async () => {
    const lines = [
      'The baker has said that she will re-',
      'sign the lease, as on the pages 110-',
      '120 of the contract.',
    ];
    const content = lines.map((line, at) => put(60, 700 - 12 * at, line)).join('');
    expect(await read(written({ content }), 1, 'markdown')).toContain(
      'will re-sign the lease, as on the pages 110-120 of',
    );
  });
});

describe('forms', () => {
  test('each value is beside its label, as it is displayed', async () => {
    const lines = (await read('form')).trim().split('\n');
    expect(lines.slice(1).map((line) => line.trim())).toEqual([
      'Shop\t[Café Corner]',
      'Phone\t[blank]',
      'Address\t[1 Quay Street / Harbour Town]',
      'Delivery\t[x] Morning\t[ ] Evening',
      'Size\t[ ] Small\t[x] Large',
      'Flour\t[Wholemeal]',
      'Days\t[Friday]',
      'PIN\t[hidden password]',
      'Order number: [A-17]',
      '[Ring twice]',
      '[Comment: Check the address]',
    ]);
  });

  test('values under their labels keep their columns', async () => {
    expect(await read('form', 2, 'markdown')).toContain(
      '| Loaves | Rolls | Cakes |\n| --- | --- | --- |\n| [blank] | [24] | [2] |',
    );
  });

  test('a flattened form reads as a live one does', async () => {
    expect((await read('sparse', 3)).replace(/\t+\n/g, '\n')).toContain(
      rows('Shop:|Corner Shop', 'Street:|1 Quay Street', 'Loaves:|12', 'Delivery:|[ ] Morning|[x] Evening'),
    );
  });

  test('a formatted value, several choices, a stamp and marked-up text', async () => {
    const appearance = (text: string) =>
      stream(put(2, 4, text), `/Subtype /Form /BBox [0 0 100 16] /Resources << /Font << ${FONT} >> >>`);
    const quad = (y: number) =>
      `/Rect [60 ${y - 2} 78 ${y + 9}] /QuadPoints [60 ${y + 9} 78 ${y + 9} 60 ${y - 2} 78 ${y - 2}]`;
    const pdf = written({
      content:
        put(60, 700, 'Rate') + put(60, 600, 'Seeds') + put(60, 400, '450 is wrong') + put(60, 300, '390 is right'),
      catalog: '/AcroForm << /Fields [5 0 R 6 0 R] >>',
      page: '/Annots [5 0 R 6 0 R 7 0 R 8 0 R 9 0 R]',
      more: [
        '<< /Subtype /Widget /FT /Tx /T (a) /V (0.15) /Rect [90 696 190 712] /AP << /N 10 0 R >> /AA << /F << /S /JavaScript /JS (AFPercent_Format\\(0, 0\\)) >> >> >>',
        '<< /Subtype /Widget /FT /Ch /Ff 2097152 /T (b) /V [(p) (s)] /Opt [[(p) (Poppy)] [(f) (Flax)] [(s) (Sesame)]] /Rect [92 570 190 612] >>',
        '<< /Subtype /Stamp /Rect [60 496 160 512] /AP << /N 11 0 R >> >>',
        `<< /Subtype /StrikeOut ${quad(400)} >>`,
        `<< /Subtype /Highlight /T (Accounts) /Contents (Agreed) ${quad(300)} >>`,
        appearance('15%'),
        appearance('PAID'),
      ],
    });
    expect(
      (await read(pdf))
        .trim()
        .split(/\n/)
        .slice(1)
        .map((line) => line.replace('\t', ' ')),
    ).toEqual([
      'Rate [15%]',
      'Seeds [Poppy; Sesame]',
      'PAID',
      '~~450~~ is wrong',
      '390 is right',
      '[Comment by Accounts on "390": Agreed]',
    ]);
  });
});

describe('what cannot be read is named', () => {
  test('a scan with a line of text stamped on it, and one with a layer of OCR', async () => {
    expect(await read('overlaps', 3)).toMatch(/Received on Monday\n\[Pictures cover 95% of this page\./);
    expect(await read('overlaps', 4)).toMatch(/Recognised words\n\[This page is a picture\. .*OCR/);
  });

  test('a font with no map to Unicode gives a note, and no gibberish', async () => {
    expect(await read('unmapped')).toMatch(
      /^\[Page 1 of 1 has no text\..*\n\[The PDF does not say which characters \d+ of.*\n$/,
    );
  });

  test('an XFA form', async () => {
    const pdf = written({
      content: put(60, 700, 'Please wait...'),
      catalog: '/AcroForm << /Fields [] /XFA 5 0 R >> /NeedsRendering true',
      more: [stream('<xdp:xdp xmlns:xdp="http://ns.adobe.com/xdp/"/>')],
    });
    expect(await read(pdf)).toContain(
      'Please wait...\n[This PDF is an XFA form, whose fields and values are not read.',
    );
  });

  test('a form field that is damaged', async () => {
    const pdf = written({
      content: put(60, 700, 'Shop'),
      catalog: '/AcroForm << /Fields [5 0 R] >>',
      page: '/Annots [5 0 R]',
      more: ['<< /Subtype /Widget /FT /Tx /T (a) /Rect [90 696 190 712'],
    });
    expect(await read(pdf)).toContain("Shop\n[This page's form is damaged.");
  });

  test('a part of a page that is damaged', async () => {
    const pdf = written({ content: `${put(60, 700, 'Before')} /Lost Do ${put(60, 600, 'After')}` });
    expect(await read(pdf)).toContain('Before\nAfter\n[Part of this page is damaged');
  });
});
