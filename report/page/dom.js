// The parts that views are made of. Text goes in only as text nodes and attribute values.
import {grouped, percent} from './wording.js';

// `kind` is a tag, then any classes, each after a dot. Children that are null or false are dropped.
export function make(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split('.');
  const node = Object.assign(document.createElement(tag), properties);
  if (classes.length) node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

export function card(title, about, ...content) {
  const heading = make('h2', {}, title, about && make('small', {}, about));
  return make('section', {ariaLabel: title}, heading, ...content);
}

export const pair = (...cards) => make('div.pair', {}, cards);
export const note = (...content) => make('p.note', {}, ...content);
export const flag = (text) => make('code', {}, text);

// Marks the flags in one of the program's sentences, so that no line ends after their dashes.
export const withFlags = (text) =>
  text.split(/(\B--[a-z][a-z-]*)/).map((part, i) => (i % 2 ? flag(part) : part));

// Each is a value and its label, or false.
export function figures(...all) {
  const figure = ([value, label]) => make('div', {}, make('b', {}, value), ' ', label);
  return make('div.figures', {}, all.filter(Boolean).map(figure));
}

export function bar(part, whole, text = percent(part, whole)) {
  const node = make('div.bar', {}, text);
  node.style.setProperty('--share', `${whole ? (100 * part) / whole : 0}%`);
  return node;
}

// A column has a `title`, a `cell` that gives a row's content, and perhaps a `kind`: `name` takes
// the spare width, or in a narrow window a line of its own, and `text` is set left.
export function tableRow(columns, row) {
  const cell = (column) => make('td', {className: column.kind || ''}, column.cell(row));
  return make('tr', {}, columns.map(cell));
}

export function headings(columns, content = (column) => column.title) {
  const heading = (column) => make('th', {className: column.kind || ''}, content(column));
  return make('thead', {}, make('tr', {}, columns.map(heading)));
}

export function tableOf(columns, head, body) {
  const node = make('table', {}, head, body);
  node.style.setProperty('--cells', columns.filter(({kind = ''}) => !kind.includes('name')).length);
  return node;
}

// Only the first rows are in the page, and a button adds more.
export function table(columns, rows, firstRows = 100) {
  const body = make('tbody');
  const add = (count) => {
    const shown = body.rows.length;
    body.append(...rows.slice(shown, shown + count).map((row) => tableRow(columns, row)));
    more.hidden = body.rows.length === rows.length;
    more.textContent = `Show more (${grouped(rows.length - body.rows.length)} left)`;
    return body.rows[shown];
  };
  const more = make('button.more.unfolds', {onclick: () => focusLinkIn(add(500))});
  add(rows.length > firstRows + 2 ? firstRows : rows.length);
  return make('div', {}, tableOf(columns, headings(columns), body), more);
}

export function focusLinkIn(row) {
  const link = row.querySelector('a');
  if (link) link.focus({preventScroll: true});
}

// Calls `draw` when the node has got a width, and whenever that changes.
export function whenSized(node, draw) {
  let width = 0;
  const check = () => {
    if (node.clientWidth && node.clientWidth !== width) draw((width = node.clientWidth));
  };
  new ResizeObserver(() => requestAnimationFrame(check)).observe(node);
  return check;
}

const HUES = [24, 212, 160, 280, 48, 340, 188, 95];
export const hueOf = (binary) => HUES[binary.index % HUES.length];
