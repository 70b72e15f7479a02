// One scrolling pane of code, with counts. The arrow keys move through it, and Enter follows a
// link.
import {make} from './dom.js';
import {grouped} from './wording.js';

const ROW_HEIGHT = 20,
  ROWS_IN_BLOCK = 100;
// These are made at once, so that the browser's own search finds them. The rest wait to be seen.
const FIRST_ROWS = 3000;
const STEPS = {ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -1e9, End: 1e9};

const most = (rows, measure) => rows.reduce((found, row) => Math.max(found, measure(row)), 0);
const line = (kind, cells) =>
  make(
    kind,
    {},
    cells.map((cell) => make('span', {}, cell)),
  );

// The browser lays out only the blocks that are in sight.
function emptyBlocks(rows) {
  return Array.from({length: Math.ceil(rows / ROWS_IN_BLOCK)}, (_, i) => {
    const block = make('div.block');
    block.style.height = Math.min(ROWS_IN_BLOCK, rows - i * ROWS_IN_BLOCK) * ROW_HEIGHT + 'px';
    return block;
  });
}

export class Listing {
  // `placeOf` gives a row's line or address, and `textOf` the rest of it.
  constructor(rows, {title, placeTitle, placeOf, textOf, onSelect}) {
    Object.assign(this, {rows, placeOf, textOf, onSelect, lines: [], selected: -1, textWidth: 0});
    const hottest = most(rows, (row) => row.count);
    this.hottest = rows.find((row) => (row.count || 0) === hottest);

    const digits = grouped(hottest).length;
    const widths = [
      Math.max(digits, 5),
      Math.max(digits, 5),
      Math.max(digits, 9),
      Math.max(placeTitle.length, String(placeOf(rows.at(-1))).length),
    ].map((width) => width + 1.5);
    this.countsWidth = widths.reduce((a, b) => a + b);
    this.blocks = emptyBlocks(rows.length);
    const titles = line('div.titles', ['Count', 'Taken', 'Not taken', placeTitle, title]);
    this.body = make('div', {}, titles, this.blocks);
    this.body.style.setProperty('--columns', widths.map((width) => width + 'ch').join(' '));
    this.node = make('div.pane', {tabIndex: 0, role: 'group', ariaLabel: title}, this.body);
    this.node.onkeydown = (event) => this.onKey(event);
    this.node.onscroll = () => this.fillAround(Math.floor(this.node.scrollTop / ROW_HEIGHT));
    this.fill(0, FIRST_ROWS);
  }

  lineAt(i) {
    const row = this.rows[i];
    const ways = row.ways ? row.ways.map(grouped) : ['', ''];
    const count = row.count === null ? '' : grouped(row.count);
    const node = line('div.row', [
      count,
      ...ways,
      this.placeOf(row),
      this.textOf(row, this.rows[i - 1]),
    ]);
    if (row.count === 0) node.classList.add('faint');
    if (row.count) node.style.setProperty('--heat', row.count / this.hottest.count);
    node.onclick = (event) => event.target.closest('a') || this.onSelect(row);
    for (const link of node.querySelectorAll('a')) link.tabIndex = -1;
    return node;
  }

  // Makes whichever blocks of these rows are still empty.
  fill(first, end) {
    for (let i = first - (first % ROWS_IN_BLOCK); i < this.rows.length; ++i) {
      if (i >= end && i % ROWS_IN_BLOCK === 0) break;
      if (this.lines[i]) continue;
      const node = (this.lines[i] = this.lineAt(i));
      this.blocks[Math.floor(i / ROWS_IN_BLOCK)].append(node);
      this.textWidth = Math.max(this.textWidth, node.lastChild.textContent.length + 3);
      this.mark(i);
    }
    this.body.style.minWidth = this.countsWidth + this.textWidth + 'ch';
  }

  fillAround(index) {
    this.fill(Math.max(0, index - ROWS_IN_BLOCK), index + 2 * ROWS_IN_BLOCK);
  }

  mark(i) {
    const chosen = this.rows[this.selected],
      {classList} = this.lines[i];
    const isSameLine = Boolean(chosen && chosen.line) && this.rows[i].line === chosen.line;
    classList.toggle('selected', i === this.selected);
    classList.toggle('related', i !== this.selected && isSameLine);
  }

  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const link = this.selected >= 0 && this.lines[this.selected].querySelector('a');
    if (event.key === 'Enter' && link) link.click();
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(this.rows.length - 1, this.selected + STEPS[event.key]));
    this.onSelect(this.rows[index]);
  }

  // Brings `row`, if there is one, into sight, and marks the others that are of the same line.
  select(row) {
    this.selected = this.rows.indexOf(row);
    this.fillAround(this.selected);
    this.lines.forEach((_, i) => this.mark(i));
    const offset = this.selected * ROW_HEIGHT,
      {scrollTop, clientHeight} = this.node;
    if (row && (offset < scrollTop || offset > scrollTop + clientHeight - 3 * ROW_HEIGHT)) {
      this.node.scrollTop = offset - clientHeight / 2;
    }
  }
}
