'use strict';
// Names come from a recording, and are not trusted: they only ever become text nodes.

const data = JSON.parse(document.getElementById('data').textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const note = (...text) => html('p', {class: 'note'}, text);

const count = (number) => Math.round(number).toLocaleString('en-US');
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const clip = (text, length) => (text.length > length ? `${text.slice(0, length / 3)}…${text.slice(1 - 2 * length / 3)}` : text);

function percent(share) {
  if (share > 0 && share < 0.0005) return '<0.1%';
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${['bytes', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

const threadNames = new Map(data.findings.flatMap(({line}) => line.accesses.map((a) => [a.tid, a.comm])));
const namesDiffer = new Set(threadNames.values()).size > 1;
const threadName = (tid) => (namesDiffer && threadNames.get(tid) ? `${threadNames.get(tid)} (${tid})` : `thread ${tid}`);

// A column is [title, value of a row, text of that value]. One with the last holds numbers.
function table(allColumns, rows) {
  const known = (value) => value !== null && value !== undefined;
  const columns = allColumns.filter(([, value]) => rows.some((row) => known(value(row))));
  const lines = rows.map((row) => {
    const values = columns.map(([, value]) => value(row));
    const texts = values.map((value, i) => (known(value) ? `${columns[i][2]?.(value, row) ?? value}` : ''));
    const cells = texts.map((text, i) => html('td', columns[i][2] ? {class: 'number'} : {title: text}, text));
    return {values, text: texts.join(' ').toLowerCase(), node: html('tr', {}, cells)};
  });
  const body = html('tbody', {}, lines.map((line) => line.node));
  const titles = columns.map(([title, , numeric], i) => {
    const cell = html('th', {scope: 'col', class: numeric ? 'number' : ''}, html('button', {}, title));
    cell.addEventListener('click', () => {
      const before = cell.getAttribute('aria-sort');
      const rising = before ? before === 'descending' : !numeric;
      const compare = numeric ? (a, b) => (a ?? -1) - (b ?? -1) : (a, b) => `${a ?? ''}`.localeCompare(b ?? '');
      lines.sort((a, b) => (rising ? 1 : -1) * compare(a.values[i], b.values[i]));
      body.append(...lines.map((line) => line.node));
      titles.forEach((other) => other.removeAttribute('aria-sort'));
      cell.setAttribute('aria-sort', rising ? 'ascending' : 'descending');
    });
    return cell;
  });
  const filter = html('input', {type: 'search', placeholder: 'Filter rows', 'aria-label': 'Filter rows'});
  filter.addEventListener('input', () => {
    for (const line of lines) line.node.hidden = !line.text.includes(filter.value.trim().toLowerCase());
  });
  return html('div', {}, rows.length > 2 && filter,
    html('div', {class: 'scroll'}, html('table', {}, html('thead', {}, html('tr', {}, titles)), body)));
}

// `cell` gives {share, text} for a row and a column, or nothing. The shade only repeats the text.
function matrix(corner, rows, columns, name, cell) {
  const cells = rows.map((row) => columns.map((column) => cell(row, column)));
  const most = cells.flat().reduce((top, each) => Math.max(top, each?.share ?? 0), 1e-9);
  const shaded = (each) => html('td', {style: `background: rgb(var(--heat) / ${0.55 * (each?.share ?? 0) / most})`}, each?.text);
  return html('div', {class: 'scroll'}, html('table', {class: 'matrix'},
    html('tr', {}, html('th', {}, corner), columns.map((column) => html('th', {scope: 'col'}, name(column)))),
    rows.map((row, i) => html('tr', {}, html('th', {scope: 'row'}, name(row)), cells[i].map(shaded)))));
}
