// Text from the data goes into the page only as text nodes and attribute values.
'use strict';
const $ = (id) => document.getElementById(id);
const data = JSON.parse($('data').textContent);
const grouped = (n) => n.toLocaleString('en');
const compact = (n) => n.toLocaleString('en', {notation: 'compact', maximumSignificantDigits: 3});
const percent = (part, whole) => whole ? (100 * part / whole).toFixed(1) + '%' : '';
const size = (n) => n < 1024 ? n + ' B' : n < 2 ** 20 ? compact(n / 1024) + ' KiB' : compact(n / 2 ** 20) + ' MiB';
const annotationOf = new Map(data.annotations.map((a) => [data.functions[a.function], a]));
for (const binary of data.binaries) Object.assign(binary, {name: binary.path.split('/').pop(), functions: []});
for (const f of data.functions) data.binaries[f.binary].functions.push(f);

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A column is a title, a function from a row to its text or cell, and a class.
function fillTable(table, columns, rows, decorate = () => {}) {
  const cell = (value, className = '') =>
      value instanceof Node ? value : make('td', {className, title: className === 'name' ? value : ''}, value);
  table.replaceChildren(make('tr', {}, ...columns.map(([title, , className = '']) => make('th', {className}, title))));
  for (const row of rows) {
    decorate(table.appendChild(make('tr', {}, ...columns.map(([, text, kind]) => cell(text(row), kind)))), row);
  }
}

function bar(part, whole) {
  const cell = make('td', {className: 'bar'}, percent(part, whole));
  cell.style.setProperty('--share', percent(part, whole));
  return cell;
}

function showFigures() {
  const warnings = data.losses.filter((loss) => loss.severity === 'warning').length;
  const hot = data.working_set.find((point) => point.share >= 0.99);
  const figure = (value, label, className = '') => make('div', {className}, make('b', {}, value), label);
  $('title').textContent = data.binaries[0].name + (data.binaries.length > 1 ? ` and ${data.binaries.length - 1} more` : '');
  $('figures').append(
      figure(compact(data.instructions), 'instructions'), figure(grouped(data.recordings), data.recordings === 1 ? 'recording' : 'recordings'),
      figure(grouped(data.functions.length), 'functions ran'), figure(hot ? size(hot.bytes) : '?', 'of code runs 99%'),
      figure(warnings || 'No', warnings === 1 ? 'warning of loss' : 'warnings of loss', warnings ? 'warning' : 'good'));
}

// Splits the box among the items, largest first, in strips whose tiles stay near to square.
function* tiles(items, [x, y, width, height]) {
  let left = items.reduce((sum, item) => sum + item.instructions, 0);
  for (let first = 0, end = 0; first < items.length && left > 0; first = end) {
    const side = Math.min(width, height), scale = width * height / left;
    let sum = 0, worst = Infinity;
    for (; end < items.length; ++end) {
      const grown = sum + items[end].instructions, square = (grown * scale / side) ** 2;
      const ratio = Math.max(items[first].instructions * scale / square, square / (items[end].instructions * scale));
      if (ratio > worst) break;
      [sum, worst] = [grown, ratio];
    }
    const thickness = sum * scale / side, isColumn = width >= height;
    let along = 0;
    for (const item of items.slice(first, end)) {
      const length = side * item.instructions / sum;
      yield [item, isColumn ? [x, y + along, thickness, length] : [x + along, y, length, thickness]];
      along += length;
    }
    [x, y, width, height] = isColumn ? [x + thickness, y, width - thickness, height] : [x, y + thickness, width, height - thickness];
    left -= sum;
  }
}

// Functions too small to see share one tile.
function visible(binary, area) {
  const shown = binary.functions.filter((f) => area * f.instructions / binary.instructions >= 200);
  const instructions = shown.reduce((rest, f) => rest - f.instructions, binary.instructions);
  const others = binary.functions.length - shown.length;
  return others ? [...shown, {name: `${grouped(others)} smaller functions`, instructions, isRest: true}] : shown;
}

// A long C++ name, without its template arguments and parameters.
function brief(name) {
  for (let before; name.length > 40 && name !== before;) [before, name] = [name, name.replace(/<[^<>]*>|(?<=\w)\([^()]*\)/g, '')];
  return name;
}

let zoomed = null;
function showMap() {
  const HUES = [222, 168, 24, 280, 345, 195, 95, 45], LABEL = 22;
  const add = (item, [left, top, width, height], background, className, onclick) => {
    const hasRoom = width > 44 && height > 17;
    const title = `${item.path ?? item.name}\n${percent(item.instructions, data.instructions)}`;
    const tile = make('div', {className: hasRoom ? className : 'tiny', title, onclick}, hasRoom ? brief(item.name) : '');
    Object.assign(tile.style, {left: left + 'px', top: top + 'px', width: width + 'px', height: height + 'px', background});
    $('map').append(tile);
  };
  $('map').replaceChildren();
  const binaries = zoomed ? [zoomed] : data.binaries.filter((binary) => binary.instructions);
  for (const [binary, [x, y, width, height]] of tiles(binaries, [0, 0, $('map').clientWidth, $('map').clientHeight])) {
    const hue = HUES[data.binaries.indexOf(binary) % HUES.length];
    add(binary, [x, y, width, height], `hsl(${hue} 50% 26%)`, 'label', () => {
      zoomed = zoomed ? null : binary;
      showMap();
    });
    if (height < 2 * LABEL) continue;
    let rank = 0;
    for (const [f, box] of tiles(visible(binary, width * height), [x, y + LABEL, width, height - LABEL])) {
      const colour = f.isRest ? `hsl(${hue} 18% 52%)` : `hsl(${hue + rank % 3 * 5} 58% ${38 + Math.min(16, 2 * Math.sqrt(rank++))}%)`;
      add(f, box, colour, '', () => reveal(f, binary));
    }
  }
}

function showCurve() {
  const points = data.working_set, [LEFT, RIGHT, TOP, BOTTOM] = [40, 545, 12, 216];
  const add = (tag, attributes, text = '') => {
    const node = $('curve').appendChild(document.createElementNS($('curve').namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
  };
  if (!points.length) return add('text', {x: LEFT, y: 120}, 'No binary was found. Add them with --symdir.');
  const low = Math.floor(Math.log2(points[0].bytes) / 2) * 2, high = Math.log2(points.at(-1).bytes) + 0.1;
  const x = (bytes) => LEFT + (RIGHT - LEFT) * (Math.log2(bytes) - low) / (high - low);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share;
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    add('line', {x1: LEFT, x2: RIGHT, y1: y(share), y2: y(share)});
    add('text', {x: LEFT - 6, y: y(share) + 4, 'text-anchor': 'end'}, 100 * share + '%');
  }
  for (let power = low; power < high; power += 2) {
    add('text', {x: x(2 ** power), y: BOTTOM + 17, 'text-anchor': 'middle'}, size(2 ** power));
  }
  const path = points.map((point) => `${x(point.bytes)},${y(point.share)}`).join(' ');
  add('polygon', {class: 'area', points: `${x(points[0].bytes)},${BOTTOM} ${path} ${x(points.at(-1).bytes)},${BOTTOM}`});
  add('polyline', {class: 'stroke', points: path});
  for (const {share, bytes} of points.filter((point) => [0.5, 0.9].includes(point.share))) {
    add('circle', {cx: x(bytes), cy: y(share), r: 3.5});
    add('text', {class: 'mark', x: x(bytes) - 9, y: y(share) - 3, 'text-anchor': 'end'}, `${100 * share}% in ${size(bytes)}`);
  }
}

function showBinaries() {
  fillTable($('binaries'), [
    ['Binary', (b) => b.path, 'name'], ['Build', (b) => b.build_id.slice(0, 8)],
    ['Covered', (b) => percent(b.covered_bytes, b.code_bytes)], ['Share', (b) => bar(b.instructions, data.instructions)],
  ], data.binaries);
  const add = (className, lead, rest) => $('losses').append(make('li', {className}, make('b', {}, lead), ' ', rest));
  if (!data.losses.length) add('good', 'No trace was lost.', '');
  for (const loss of data.losses) add(loss.severity, `${loss.cause}: ${grouped(loss.count)} ${loss.unit}.`, loss.advice);
  for (const binary of data.binaries) binary.problem && add('note', binary.name, binary.problem + '.');
}

// Only the first rows are in the page, so the table is as quick with 100,000 functions as with ten.
const PAGE = 200, table = {column: 5, isDescending: true, rows: PAGE};
const COLUMNS = [  // With what to sort by.
  ['Function', (f) => f.name, 'name', (f) => f.name],
  ['Binary', (f) => data.binaries[f.binary].name, 'text', (f) => data.binaries[f.binary].name],
  ['Size', (f) => f.symbol ? size(f.code_bytes) : '', '', (f) => f.code_bytes],
  ['Covered', (f) => percent(f.covered_bytes, f.code_bytes), '', (f) => f.covered_bytes / f.code_bytes || 0],
  ['Calls', (f) => f.symbol ? grouped(f.calls) : '', '', (f) => f.calls],
  ['Instructions', (f) => grouped(f.instructions), '', (f) => f.instructions],
  ['Share', (f) => bar(f.instructions, data.instructions), '', (f) => f.instructions],
];
const sorted = [...data.functions];

function sortFunctions(column) {
  table.isDescending = column === table.column ? !table.isDescending : column > 1;
  table.column = column;
  const key = COLUMNS[column][3], sign = table.isDescending ? -1 : 1;
  sorted.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
  showFunctions(PAGE);
}

function showFunctions(rows) {
  const wanted = $('search').value.toLowerCase();
  const text = (f) => f.searched ??= `${f.name}\n${f.symbol ?? ''}\n${data.binaries[f.binary].name}`.toLowerCase();
  const matches = wanted ? sorted.filter((f) => text(f).includes(wanted)) : sorted;
  fillTable($('functions'), COLUMNS, matches.slice(0, table.rows = rows), (row, f) => {
    if (annotationOf.has(f)) Object.assign(row, {className: 'link', onclick: () => reveal(f)});
  });
  $('functions').querySelectorAll('th').forEach((heading, column) => {
    heading.onclick = () => sortFunctions(column);
    if (column === table.column) heading.ariaSort = table.isDescending ? 'descending' : 'ascending';
  });
  $('matches').textContent = `${grouped(matches.length)} of ${grouped(sorted.length)}`;
  $('more').hidden = matches.length <= rows;
}

function showAnnotation() {
  const annotation = data.annotations[$('annotated').selectedIndex];
  const views = annotation.source.length ? ['source', 'disassembly'] : ['disassembly'];
  const view = views.includes($('view').value) ? $('view').value : views[0];
  $('view').replaceChildren(...views.map((name) => new Option(name, name, false, name === view)));
  const rows = annotation[view], most = rows.reduce((a, row) => Math.max(a, row.count), 1);
  fillTable($('annotation'), [
    ['Count', (row) => row.count === null ? '' : grouped(row.count)],
    ['Taken', (row) => row.taken === null ? '' : percent(row.taken, 1)],
    view === 'source' ? ['Line', (row) => row.line, 'cold'] : ['Address', (row) => row.address_hex, 'cold'],
    [view === 'source' ? annotation.source_file : 'Instruction', (row) => row.text, 'text'],
  ], rows, (line, row) => {
    line.className = row.count === 0 ? 'cold' : '';
    line.style.background = `rgb(var(--heat) / ${0.28 * row.count / most})`;
  });
  const hottest = $('annotation').rows[1 + rows.findIndex((row) => row.count === most)];
  $('annotation').parentNode.scrollTop = hottest.offsetTop - 100;
}

function reveal(f, binary) {
  if (annotationOf.has(f)) {
    $('annotated').selectedIndex = data.annotations.indexOf(annotationOf.get(f));
    showAnnotation();
  } else {
    $('search').value = f.symbol ?? binary.name;
    showFunctions(PAGE);
  }
  $(annotationOf.has(f) ? 'code' : 'search').scrollIntoView({behavior: 'smooth', block: 'center'});
}

function showCalls() {
  const rows = data.indirect_calls.flatMap((call) => call.targets.map((target, i) => ({call, target, isFirst: !i})));
  fillTable($('calls'), [
    ['Caller', (row) => row.isFirst ? row.call.caller : '', 'name'],
    ['Address', (row) => row.isFirst ? row.call.address_hex : ''],
    ['Calls', (row) => row.isFirst ? grouped(row.call.count) : ''],
    ['Target', (row) => row.target.name, 'name'], ['Share', (row) => bar(row.target.count, row.call.count)],
  ], rows);
  $('indirect').hidden = !rows.length;
}

showFigures();
showMap();
showCurve();
showBinaries();
showFunctions(PAGE);
showCalls();
$('annotated').append(...[...annotationOf.keys()].map((f) => new Option(`${percent(f.instructions, data.instructions)}  ${f.name}`)));
$('code').hidden = !annotationOf.size;
if (annotationOf.size) showAnnotation();
$('annotated').onchange = $('view').onchange = showAnnotation;
$('search').oninput = () => showFunctions(PAGE);
$('more').onclick = () => showFunctions(table.rows + 5 * PAGE);
onresize = showMap;
