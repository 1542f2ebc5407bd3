// Added to a report by test_html.py. It uses the page as a reader would, and writes what it saw.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const texts = (selector, within) => all(selector, within).map((node) => node.textContent);
const channels = (colour) => colour.match(/[\d.]+/g).map(Number);

function background(node) {
  const [r, g, b, alpha = 1] = channels(getComputedStyle(node).backgroundColor);
  return alpha === 1 ? [r, g, b] : background(node.parentElement).map((c, i) => c * (1 - alpha) + [r, g, b][i] * alpha);
}

// As WCAG defines them.
function luminance(colour) {
  const [r, g, b] = colour.map((c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

function contrast(node) {
  const style = getComputedStyle(node);
  const pair = [channels(node instanceof SVGElement ? style.fill : style.color), background(node)].map(luminance);
  return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
}

function useTable(table) {
  const column = texts('th', table).indexOf('samples');
  const shown = () => all('tbody tr', table).filter((row) => row.offsetHeight).map((row) => texts('td', row));
  const orders = [0, 1].map(() => {
    all('th button', table)[column].click();
    return shown().map((cells) => cells[column]);
  });
  const filter = table.parentElement.parentElement.querySelector('input');
  filter.value = ' BETA ';
  filter.dispatchEvent(new Event('input'));
  return {orders, filtered: shown()};
}

function place(node) {
  const [box, lane] = [node, node.parentElement.querySelector('.lane')].map((each) => each.getBoundingClientRect());
  return [node.textContent, ...[box.left, box.right].map((x) => Math.round(64 * (x - lane.left) / lane.width))];
}

function look() {
  const first = document.querySelector('.finding');
  const marks = () => all('#timeline path').map((path) => path.getAttribute('d')).join('').split('M').length - 1;
  const [choice, table] = [document.querySelector('#timeline select'), all('#overview table')[1]];
  const seen = {
    milliseconds: performance.now(),
    sections: texts('h2'),
    text: document.querySelector('main').textContent,
    tags: [...new Set(all('main *').map((node) => node.localName))],
    members: first && all('.member', first).map(place),
    touches: first && all('.touch', first).map(place),
    marked: texts('mark'),
    matrices: all('.matrix').map((matrix) => all('tr', matrix).map((row) => texts('th, td', row))),
    bars: texts('#latency figure'),
    paper: luminance(background(document.body)),
    contrast: Math.min(...all('body *:not(script)').filter((node) => node.getClientRects().length &&
      [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE)).map(contrast)),
    overflow: document.documentElement.scrollWidth - window.innerWidth,
    marks: [marks()],
    table: table?.parentElement.parentElement.querySelector('input') && useTable(table),
    hacked: 'hacked' in window,
    fetched: performance.getEntriesByType('resource').map((entry) => entry.name),
  };
  if (choice) {
    choice.selectedIndex = 1;
    choice.dispatchEvent(new Event('change'));
    seen.marks.push(marks());
  }
  return seen;
}

window.addEventListener('load', () => {
  document.body.textContent = encodeURIComponent(JSON.stringify(look()));
  document.body.id = 'seen';
});
