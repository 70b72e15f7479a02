// One scrolling pane of code, with counts. Long rows wrap, so the counts stay in sight. The arrow
// keys move through it, and Enter follows a link.
import {make} from './dom.js';
import {grouped, points} from './wording.js';

const ROW_HEIGHT = 20,
  ROWS_IN_BLOCK = 100;
// These are made at once, so that the browser's own search finds them. The rest wait to be seen.
const FIRST_ROWS = 3000;
const STEPS = {ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -1e9, End: 1e9};

const most = (rows, measure) => rows.reduce((found, row) => Math.max(found, measure(row)), 0);
// `cells` are by class. One that is undefined is left out.
const line = (kind, cells) =>
  make(
    kind,
    {},
    Object.entries(cells).map(
      ([name, cell]) => cell !== undefined && make(`span.${name}`, {}, cell),
    ),
  );

// A block stands in for its rows until they are made.
function emptyBlocks(rows) {
  return Array.from({length: Math.ceil(rows / ROWS_IN_BLOCK)}, (_, i) => {
    const block = make('div.block');
    block.style.height = Math.min(ROWS_IN_BLOCK, rows - i * ROWS_IN_BLOCK) * ROW_HEIGHT + 'px';
    return block;
  });
}

export class Listing {
  // `placeOf` gives a row's line or address, and `textOf` the rest of it. A comparison also has
  // `changeOf`, and `onScroll`, which gets the top row.
  constructor(
    rows,
    {title, placeTitle, placeOf, textOf, onSelect, onScroll, changeOf, waysOf = (row) => row.ways},
  ) {
    Object.assign(this, {
      rows,
      placeOf,
      textOf,
      onSelect,
      changeOf,
      waysOf,
      lines: [],
      selected: -1,
    });
    const hottest = most(rows, (row) => row.count);
    this.hottest = rows.find((row) => (row.count || 0) === hottest);

    const digits = grouped(hottest).length;
    const widths = {
      count: Math.max(digits, 5),
      change: changeOf ? 6 : 0,
      taken: Math.max(digits, 5),
      untaken: Math.max(digits, 9),
      at: Math.max(placeTitle.length, String(placeOf(rows.at(-1))).length),
    };
    this.blocks = emptyBlocks(rows.length);
    const titles = line('div.titles', {
      count: 'Count',
      taken: 'Taken',
      untaken: 'Not taken',
      at: placeTitle,
      change: changeOf && 'Change',
      code: title,
    });
    this.node = make(
      'div.pane',
      {tabIndex: 0, role: 'group', ariaLabel: title},
      titles,
      this.blocks,
    );
    for (const [name, width] of Object.entries(widths)) {
      this.node.style.setProperty(`--${name}`, `${width && width + 1.5}ch`);
    }
    this.node.onkeydown = (event) => this.onKey(event);
    this.node.onscroll = () => {
      const index = this.topIndex();
      if (onScroll && this.node.scrollTop !== this.ownScroll) onScroll(rows[index]);
    };
    this.fill(0, FIRST_ROWS);
  }

  lineAt(i) {
    const row = this.rows[i];
    const [taken, untaken] = this.waysOf(row) ? this.waysOf(row).map(grouped) : ['', ''];
    const node = line('div.row', {
      count: row.count === null ? '' : grouped(row.count),
      taken,
      untaken,
      at: this.placeOf(row),
      change: this.changeOf && points(this.changeOf(row)).replace(/^0\.00$/, ''),
      code: this.textOf(row, this.rows[i - 1]),
    });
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
      const block = this.blocks[Math.floor(i / ROWS_IN_BLOCK)];
      block.append((this.lines[i] = this.lineAt(i)));
      block.style.height = '';
      this.mark(i);
    }
  }

  // Of the first row in sight. It makes the rows there.
  topIndex() {
    const isPassed = (node) =>
      node.offsetTop + node.offsetHeight <= this.node.scrollTop + ROW_HEIGHT;
    let index = this.blocks.filter(isPassed).length * ROWS_IN_BLOCK;
    this.fillAround(index);
    while (this.lines[index + 1] && isPassed(this.lines[index])) ++index;
    return index;
  }

  // The reader did not ask for this, so no other pane follows.
  scrollTo(offset) {
    this.node.scrollTop = offset;
    this.ownScroll = this.node.scrollTop;
  }

  scrollToRow(row) {
    const index = this.rows.indexOf(row);
    if (index < 0) return;
    this.fillAround(index);
    this.scrollTo(this.lines[index].offsetTop - ROW_HEIGHT);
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
    if (this.selected < 0) return;
    const {offsetTop, offsetHeight} = this.lines[this.selected],
      {scrollTop, clientHeight} = this.node;
    if (
      offsetTop < scrollTop + ROW_HEIGHT ||
      offsetTop + offsetHeight > scrollTop + clientHeight - ROW_HEIGHT
    ) {
      this.scrollTo(offsetTop - clientHeight / 2);
    }
  }
}
