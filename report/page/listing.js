// One scrolling pane of code, with counts. The arrow keys move through it, and Enter follows a
// link.
import {make} from './dom.js';
import {grouped} from './wording.js';

const ROW_HEIGHT = 20,
  ROWS_IN_BLOCK = 100;
const STEPS = {ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -1e9, End: 1e9};

const most = (rows, measure) => rows.reduce((found, row) => Math.max(found, measure(row)), 0);
const line = (kind, cells) =>
  make(
    kind,
    {},
    cells.map((cell) => make('span', {}, cell)),
  );

export class Listing {
  // `placeOf` gives a row's line or address, and `textOf` the rest of it.
  constructor(rows, {title, placeTitle, placeOf, textOf, onSelect}) {
    Object.assign(this, {rows, onSelect, selected: -1, marked: []});
    const hottest = most(rows, (row) => row.count);
    this.hottest = rows.find((row) => (row.count || 0) === hottest);
    this.lines = rows.map((row, i) => {
      const ways = row.ways ? row.ways.map(grouped) : ['', ''];
      const count = row.count === null ? '' : grouped(row.count);
      const node = line('div.row', [count, ...ways, placeOf(row), textOf(row, rows[i - 1])]);
      if (row.count === 0) node.classList.add('faint');
      if (row.count) node.style.setProperty('--heat', row.count / hottest);
      node.onclick = (event) => event.target.closest('a') || onSelect(row);
      return node;
    });

    const digits = grouped(hottest).length;
    const widths = [
      Math.max(digits, 5),
      Math.max(digits, 5),
      Math.max(digits, 9),
      Math.max(placeTitle.length, String(placeOf(rows.at(-1))).length),
    ].map((width) => width + 1.5);
    const textWidth = most(this.lines, (node) => node.lastChild.textContent.length) + 3;
    const body = make(
      'div',
      {},
      line('div.titles', ['Count', 'Taken', 'Not taken', placeTitle, title]),
      this.blocks(),
    );
    body.style.minWidth = widths.reduce((a, b) => a + b, textWidth) + 'ch';
    body.style.setProperty('--columns', widths.map((width) => width + 'ch').join(' '));
    this.node = make('div.pane', {tabIndex: 0, role: 'group', ariaLabel: title}, body);
    this.node.onkeydown = (event) => this.onKey(event);
    for (const link of this.node.querySelectorAll('a')) link.tabIndex = -1;
  }

  // The browser lays out only the blocks that are in sight.
  blocks() {
    const blocks = [];
    for (let first = 0; first < this.lines.length; first += ROWS_IN_BLOCK) {
      const block = make('div.block', {}, this.lines.slice(first, first + ROWS_IN_BLOCK));
      block.style.height = block.children.length * ROW_HEIGHT + 'px';
      blocks.push(block);
    }
    return blocks;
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
    for (const node of this.marked) node.classList.remove('selected', 'related');
    this.selected = this.rows.indexOf(row);
    this.marked = this.lines.filter(
      (_, i) => row && (i === this.selected || (row.line && this.rows[i].line === row.line)),
    );
    for (const node of this.marked) {
      node.classList.add(node === this.lines[this.selected] ? 'selected' : 'related');
    }
    const offset = this.selected * ROW_HEIGHT,
      {scrollTop, clientHeight} = this.node;
    if (row && (offset < scrollTop || offset > scrollTop + clientHeight - 3 * ROW_HEIGHT)) {
      this.node.scrollTop = offset - clientHeight / 2;
    }
  }
}
