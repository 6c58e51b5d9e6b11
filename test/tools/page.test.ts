import iconv from 'iconv-lite';
import { describe, expect, test } from 'vitest';
import { parse } from '../../src/tools/web/page/parse.ts';
import { findAll } from '../../src/tools/web/page/tree.ts';
import extract from '../../src/tools/web/worker.ts';

const HERE = 'https://tea.example/guide/green';
const PROSE = 'Tea is steeped in water just off the boil, and poured after three minutes. '.repeat(8).trim();
const MENU = '<a href="/shop">Shop</a> <a href="/blog">Blog</a>';

const read = (html: string | Buffer, more = {}) =>
  extract({ bytes: Buffer.from(html), type: 'text/html', url: HERE, wantsWhole: false, wantsLinks: false, ...more });
const gives = (cases: [string, string, string][]) =>
  test.for(cases)('%s', ([, html, markdown]) => expect(read(html).text).toBe(markdown));

describe('what is left out', () => {
  test('is never chosen by an id or a class', () => {
    const names = 'cookies headers tags next-steps comments related share sidebar footer nav menu ad hidden'.split(' ');
    for (const tag of ['section', 'div', 'aside']) {
      const parts = names.map((name) => `<${tag} id="${name}" class="${name}"><h2>On ${name}</h2></${tag}>`);
      expect(read(`<p>${PROSE}</p>${parts.join('')}`)).toMatchObject({
        text: [PROSE, ...names.map((name) => `## On ${name}`)].join('\n\n'),
        notes: [],
      });
    }
  });

  test("is the site's navigation and footer, with a note on how to get them", () => {
    const html = `<header><nav>${MENU}</nav></header><div role="navigation">${MENU}</div><main>Tea</main><footer>© Us</footer>`;
    expect(read(html)).toMatchObject({ text: 'Tea', notes: [expect.stringContaining('whole_page: true')] });
    expect(read(html, { wantsWhole: true })).toMatchObject({
      text: expect.stringMatching(/Shop[^]*Shop[^]*Tea\n\n© Us/),
      notes: [],
    });
  });

  test.for([
    ['navigation in an article', '<article>Tea<nav><a href="/a">Kept</a></nav></article>'],
    ['navigation among paragraphs', '<div><p>Tea</p><nav><a href="/a">Kept</a></nav></div>'],
    ["an article's footer", '<article>Tea<footer>Kept</footer></article>'],
    ['a header before main', '<header><h2>Kept</h2></header><main>Tea</main>'],
    ['content after main', '<main>Tea</main><aside>Kept</aside>'],
    ['a footer of prose', `<main>Tea</main><footer>${PROSE} Kept</footer>`],
    ['the way to the next page', '<main>Tea</main><nav><a rel="next" href="?p=2">Kept</a></nav>'],
    ['a page in an unclosed nav', `Tea<nav>${MENU.repeat(500)}<p>${PROSE} Kept`],
    ['a page that is only a table of contents', '<h1>Contents</h1><nav><a href="/a">Kept</a></nav>'],
    ['each post of a thread', `<article>${PROSE}</article><article>Kept</article>`],
    ['an article about a strike', '<article class="tag-strike">Kept</article>'],
    ['a page in a form', '<form><main>Kept</main></form>'],
    ['a page that a script uncovers', '<body style="display:none">Kept'],
    ['text after a made-up tag', '<p>Type <symbol> here. Kept'],
    ['text after the end', '<html><body>Tea</body></html><p>Kept'],
  ])('is not %s', ([, html]) => {
    const { text, notes } = read(html);
    expect([text.includes('Kept'), /hidden|~~|struck/.test(text), notes]).toEqual([true, false, []]);
  });
});

describe('folded and hidden parts', () =>
  gives([
    ['details', '<details><summary>Why?</summary>Because.</details>', 'Why?\n\nBecause.'],
    [
      'tabs',
      '<button id="a">npm</button><button id="b">yarn</button><div role="tabpanel" aria-labelledby="a">One</div><div role="tabpanel" aria-labelledby="b" hidden aria-hidden="true">Two</div>',
      'npm yarn\n\n[Tab: npm]\n\nOne\n\n[Tab: yarn]\n\nTwo',
    ],
    ['a hidden phrase', 'In stock <b style="display: none">Sold out</b>', 'In stock [hidden: Sold out]'],
    ['a hidden panel', '<div hidden><p>A<p>B</div>C', '[Start of hidden part]\n\nA\n\nB\n\n[End of hidden part]\n\nC'],
    ['noscript', '<noscript><p>A <b>post</b></p></noscript>', 'A **post**'],
    ['templates', '<template>Row</template><template x-if="open">Answer</template>', '[hidden: Answer]'],
    [
      'streamed parts',
      '<main>Price: <!--$?--><template id="B:0"></template><!--$-->Wait<!--/$-->Loading<!--/$--> each</main><div hidden id="S:0">4 <template id="P:1"></template></div><div hidden id="S:1">euros</div>',
      'Price: 4 euros each',
    ],
    [
      'a shadow tree',
      '<tea-card><template shadowrootmode="open"><h2><slot name="name">None</slot></h2><slot></slot><slot name="more">!</slot></template>Mild<span slot="name">Sencha</span></tea-card>',
      '## Sencha\n\nMild!',
    ],
  ]));

describe('text', () =>
  gives([
    ['is not escaped', '<p>__init__ a[0] *.ts C:\\tea &lt;b&gt; 1. x', '__init__ a[0] *.ts C:\\tea <b> 1. x'],
    [
      'raised and lowered',
      '10<sup>6</sup> H<sub>2</sub>O 2<span style="vertical-align:super">8</span>',
      '10<sup>6</sup> H<sub>2</sub>O 2<sup>8</sup>',
    ],
    ['struck out', '<del>9 </del><s>8</s> <span class="line-through">7</span> 6', '~~9~~ ~~8~~ ~~7~~ 6'],
    [
      'numbers that touch',
      '19<span class="cents">99</span>, 250<a href="#n">1</a>, <span>20</span><span>24</span>',
      '19 99, 250[1], 2024',
    ],
    ['misnested tags', '<b>a<i>b</b>c</i><p>d<p>e', '**a*b****c*\n\nd\n\ne'],
    ['kept white space', '<div style="white-space: pre-wrap">a\n  b</div>', 'a\n  b'],
    ['a quotation', '<blockquote><p>A<p>B<footer>C</footer></blockquote>', '> A\n> \n> B\n> \n> C'],
    ['ruby and soft hyphens', '<ruby>茶<rp>(</rp><rt>cha</rt><rp>)</rp></ruby> tea&shy;pot', '茶(cha) teapot'],
    [
      'links',
      '<base href="/v2/"><h2>Pots<a href="#pots">¶</a></h2><a href="a b">A</a> <a href="javascript:go()">B</a>',
      '## Pots\n\n[A](https://tea.example/v2/a%20b) B',
    ],
    ['a link around a card', '<a href="/a"><h3>A</h3><p>B</p></a>', '### [A](https://tea.example/a)\n\nB'],
  ]));

describe('lists', () =>
  gives([
    ['numbers', '<ol start="4"><li>A<li value="9">B<ul><li>C</ul><li>D</ol>', '4. A\n9. B\n   - C\n10. D'],
    ['counting down', '<ol reversed><li>A<li>B</ol>', '2. A\n1. B'],
    ['letters', '<ol type="a" start="26"><li>A<li>B</ol><ol type="I" start="14"><li>C</ol>', 'z. A\naa. B\n\nXIV. C'],
    ['definitions', '<dl><dt>A<dd>B<div><dt>C<dd>D</div></dl>', 'A\n: B\nC\n: D'],
    ['stray content', '<ul>A<li>B</li><p>C</p></ul>', 'A\n- B\nC'],
  ]));

describe('code', () =>
  gives([
    [
      'white space',
      '<pre><code class="language-py">  a\n\n\n\tb  \n```</code></pre>',
      '````py\n  a\n\n\n\tb  \n```\n````',
    ],
    [
      'line breaks',
      '<pre><div>a<br></div><div><br></div><div> b</div><button>Copy</button></pre>',
      '```\na\n\n b\n```',
    ],
    ['lines as spans', '<pre><span class="line">a</span><span class="line"> b</span></pre>', '```\na\n b\n```'],
    [
      'numbered lines',
      '<pre><span class="linenos"> 9</span>a\n<span class="linenos">10</span>42</pre>',
      '```\na\n42\n```',
    ],
    ['a gutter', '<table><tr><td><pre>1\n2</pre><td><pre>a\n b</pre></table>', '```\na\n b\n```'],
    [
      'lines with no pre',
      '<div class="fragment"><div class="line">a</div>\n<div class="line">  b</div></div>',
      '```\na\n  b\n```',
    ],
    ['in a line', '<code>a  `b`</code><code><a href="/c">c</a></code>', '`` a  `b` `` [`c`](https://tea.example/c)'],
  ]));

describe('tables', () =>
  gives([
    [
      'empty cells',
      '<table><caption>May</caption><tr><th>Item<th>Debit<th>Credit<tr><th>Open<td><td><tr><td>a|b<br>c<td><td>5<tr><td>d</table>',
      'May\n\n| Item | Debit | Credit |\n| --- | --- | --- |\n| Open |  |  |\n| a\\|b<br>c |  | 5 |\n| d |  |  |',
    ],
    [
      'spans',
      '<table><tr><th rowspan=2>Tea<th colspan=2>Price<tr><th>S<th>L<tr><td colspan=99>Green<tr><td rowspan=0>A<td>1<td>2<tr><td colspan=2>3</table>',
      '| Tea | Price / S | Price / L |\n| --- | --- | --- |\n| Green |  |  |\n| A | 1 | 2 |\n| A | 3 | 3 |',
    ],
    [
      'no header, and a footer that comes first',
      '<table><tfoot><tr><td>Sum<td>1<tbody><tr><td><td>1</table>',
      '|  |  |\n| --- | --- |\n|  | 1 |\n| Sum | 1 |',
    ],
    [
      'hidden cells and struck rows',
      '<table><tr><th>A<th>B<tr style="text-decoration:line-through"><td hidden>0<td>1<td>2</table>',
      '| A | B |  |\n| --- | --- | --- |\n| ~~1~~ | ~~2~~ | [hidden: ~~0~~] |',
    ],
    [
      'icons',
      '<table><tr><th>A<th>B<tr><td><i class="fa fa-check"></i><td><svg><title>No</title></svg></table>',
      '| A | B |\n| --- | --- |\n| [icon: fa fa-check] | [No] |',
    ],
    [
      'roles',
      '<div role="table"><div role="row"><span role="columnheader">A</span><span role="columnheader">B</span></div><div role="row"><span role="cell"></span><span role="cell">2</span></div>More</div>',
      'More\n\n| A | B |\n| --- | --- |\n|  | 2 |',
    ],
    [
      'code and tables in cells',
      '<table><tr><th>A<th>B<th>C<tr><td><pre>a\n b</pre><td><td><table><tr><th>D<th>E<tr><td>1<td>2</table></table>',
      'Row 1:\n- A:\n  ```\n  a\n   b\n  ```\n- B: (empty)\n- C:\n  | D | E |\n  | --- | --- |\n  | 1 | 2 |',
    ],
    ['layout', '<table><tr><td>Left<td><h1>Tea</h1><p>Text<tr><td>A<td>B</table>', 'Left\n\n# Tea\n\nText\n\nA | B'],
  ]));

describe('what is not text', () =>
  gives([
    ['MathML', '<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>', '$\\frac{1}{x^{2}}$'],
    [
      'a formula that is given twice',
      '<span><span style="display:none"><math><semantics><mi>x</mi><annotation encoding="application/x-tex">x^2</annotation></semantics></math></span><span aria-hidden="true">x2</span></span>',
      '$x^2$',
    ],
    [
      'MathML that is not valid',
      '<math>a<msup><mn>10</mn></msup><mroot><mi>x</mi><mn>3</mn></mroot></math>',
      '$a {10} \\sqrt[3]{x}$',
    ],
    ['MathJax', '<script type="math/tex; mode=display">a<b</script>', '$$a<b$$'],
    [
      'pictures',
      '<img alt="A pot" src="data:,x" data-src="p.png"><img alt="" src="line.png"> <img alt="Dot" src="data:,x">',
      '![A pot](https://tea.example/guide/p.png) ![Dot]()',
    ],
    [
      'fields',
      '<label>Cups<input value="2"></label><input type="hidden" value="t"><input type="password" value="p"><input type="checkbox" checked>Milk<select><option>S<option selected>L</select><textarea>No\nsugar</textarea>',
      'Cups [2] [a password] [x] Milk [selected: L (options: S; L)] [No\nsugar]',
    ],
    [
      'an inline frame',
      '<iframe title="Prices" src="/p"></iframe><iframe srcdoc="<p>Inner"></iframe>',
      '[Embedded page "Prices", not included: https://tea.example/p ]\n\nInner',
    ],
    [
      'a frameset',
      '<frameset><frame src="/a"><noframes><p>Plain</p></noframes></frameset>',
      '[Embedded page, not included: https://tea.example/a ]\n\nPlain',
    ],
  ]));

test('XHTML may close any tag at once, and declare its encoding in the XML way', () => {
  const xhtml =
    '<?xml version="1.0" encoding="ISO-8859-1"?><html><head><title/><script src="a.js"/></head><body><p>café<br/><![CDATA[a<b]]></p></body></html>';
  expect(read(Buffer.from(xhtml, 'latin1'), { type: 'application/xhtml+xml' }).text).toBe('café\na<b');
});

test('a charset counts however late it is declared', () => {
  expect(read(iconv.encode(`<!--${' '.repeat(2000)}--><meta charset="gbk"><p>绿茶`, 'gbk')).text).toBe('绿茶');
});

test.for(['<div>', '<b><span>', '<ul><li>', '<blockquote>', '<table><tr><td>', '<svg><g>', '<nav>'])(
  '3,000 unclosed %s lose no text, and are not indented without end',
  (tags) => {
    const { text } = read(`${tags}tea `.repeat(3000));
    expect([text.match(/tea/g).length, text.length / 3000 < 100]).toEqual([3000, true]);
  },
);

test('formatting that is never closed does not pile up', () => {
  const html = Array.from({ length: 300 }, (_, at) => `<p><font size=${at}>tea`).join('');
  expect(findAll(parse(html), ({ tag }) => tag === 'font').length).toBeLessThan(300 * 15);
});

test('a table keeps its columns under unclosed wrappers, and says so if its spans are too large', () => {
  expect(read(`${'<div>'.repeat(2000)}<table><tr><th>A<th>B<tr><td><td><b>2</b></table>`).text).toContain(
    '|  | **2** |',
  );
  const { text } = read(`<table>${'<tr><td rowspan=0 colspan=1000>a<td>b'.repeat(500)}`);
  expect([text.includes('span too far'), text.match(/a \| b/g).length]).toEqual([true, 500]);
});

describe('a page that sends its reader on', () => {
  const meta = (content: string) => `<META HTTP-EQUIV="Refresh" CONTENT="${content}">`;
  const THERE = 'https://tea.example/guide/black';

  test.for([
    '0;url=black',
    "0; URL='black'",
    '3, Url = &quot;black&quot;',
    '0;black',
    ' 0.5 black ',
    '10;url=../guide/black',
  ])('is followed for %s', (content) => expect(read(`${meta(content)}Redirecting...`).next).toBe(THERE));

  test('is followed from noscript, from a header, and at once whatever it holds', () => {
    expect([
      read(`<noscript>${meta('0;url=black')}</noscript>`).next,
      read('<base href="/v2/">', { refresh: '0; url=black' }).next,
      read(meta('0;url=black') + PROSE).next,
    ]).toEqual([THERE, THERE, THERE]);
  });

  test('passes on what it showed in the meantime', () => {
    expect(read(`${meta('5;url=black')}Order 7 is paid.`).notes).toEqual([expect.stringContaining('Order 7 is paid.')]);
  });

  test.for([
    ['a long delay', `${meta('900;url=black')}Tea`],
    ['a page with content', meta('5;url=black') + PROSE],
    ['a fallback on a page with content', `<noscript>${meta('0;url=black')}</noscript>${PROSE}`],
    ['an assignment', '<script>window.location.href = "black"</script>'],
    ['a call', "<script>location.replace('black' + location.hash)</script>"],
    ['a handler', `<body onload="location='black'">`],
    ['a computed address', '<link rel="canonical" href="black"><script>location.replace(target)</script>'],
  ])('is not followed for %s, and names the target', ([, html]) => {
    expect(read(html)).toMatchObject({ next: undefined, notes: [expect.stringContaining(`${THERE} `)] });
  });

  test.for(['0', '0;url=green', '0;url=#top', '0;url=javascript:go()', 'soon'])('stays for %s', (content) => {
    expect(read(meta(content) + PROSE)).toMatchObject({ text: PROSE, next: undefined, notes: [] });
  });
});
