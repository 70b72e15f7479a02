// What moved between two profiles: functions' shares, and branches' directions.
import {bar, card, figures, make, note, table} from './dom.js';
import {functionList} from './function_list.js';
import {binaryName, functionLink} from './names.js';
import {SIDES} from './paired_code.js';
import {onBothSides, remarkList, traceNotesOf} from './trust.js';
import {compact, grouped, noun, percent, points, quantity, share} from './wording.js';

// Bars are scaled to at least one point, so that noise does not look like change.
const LEAST_SCALE = 0.01;

function movedBar(change, largest) {
  const node = bar(Math.abs(change), largest, points(Math.abs(change)).replace('+', ''));
  node.classList.add(change < 0 ? 'loss' : 'gain');
  return node;
}

function summary({overlap, is_by_instruction, uncompared, turned_branches, totals}) {
  const turned = turned_branches.length;
  const total = (instructions, side) => [
    compact(instructions),
    `${side} ${noun(instructions, 'instruction')}`,
  ];
  return figures(
    [share(overlap), `overlap, by ${is_by_instruction ? 'instruction' : 'function'}`],
    uncompared > 0 && [share(uncompared), 'has no symbols, and was not compared'],
    total(totals[0], 'old'),
    total(totals[1], 'new'),
    [grouped(turned), `${noun(turned, 'branch', 'branches')} turned`],
  );
}

function callsColumn(side) {
  const key = (f) => f.calls[side] || null;
  return {
    id: `${SIDES[side]}-calls`,
    title: side ? 'New calls' : 'Old calls',
    key,
    cell: (f) => key(f) && grouped(key(f)),
  };
}

// A share is not known if the function could not be told there, or its binary is left out.
function shareColumn(side) {
  const id = SIDES[side];
  const cell = (f) => (f[id] ? share(f[id]) : f.problem ? '?' : '–');
  return {id, title: side ? 'New' : 'Old', key: (f) => f[id] || null, cell};
}

export function movedView(comparison, values) {
  const {functions, sides} = comparison;
  const largest = Math.max(LEAST_SCALE, functions[0].change, -functions.at(-1).change);
  const columns = [
    {id: 'name', title: 'Function', kind: 'name', key: (f) => f.name, cell: (f) => functionLink(f)},
    {id: 'binary', title: 'Binary', kind: 'text', key: binaryName, cell: binaryName},
    ...[0, 1].map(callsColumn),
    ...[0, 1].map(shareColumn),
    {
      id: 'moved',
      title: 'Moved',
      key: (f) => (f.problem ? null : Math.abs(f.change)),
      cell: (f) => !f.problem && movedBar(f.change, largest),
    },
    {
      id: 'change',
      title: 'Change',
      key: (f) => f.change,
      cell: (f) => (f.problem ? make('span', {title: f.problem}, '?') : points(f.change)),
    },
  ];
  const notes = onBothSides(sides, traceNotesOf);
  return {
    content: [
      summary(comparison),
      notes.length > 0 && card('Notes', '', remarkList(notes)),
      functionList('What moved, in points', functions, columns, 'moved', values),
    ],
  };
}

export function branchTable(branches) {
  const link = ({name, sites: [before, after]}) => {
    const place = {'old-at': before.address, 'new-at': after.address};
    return after.function ? functionLink(after.function, place) : name;
  };
  const columns = [
    {title: 'Function', kind: 'name', cell: (b) => [link(b), ' ', make('small', {}, b.place)]},
    {title: 'Runs', cell: (b) => grouped(b.runs)},
    {title: 'Old', cell: (b) => bar(b.old, 1, percent(b.old))},
    {title: 'New', cell: (b) => bar(b.new, 1, percent(b.new))},
  ];
  return table(columns, branches);
}

export function branchesView({turned_branches: turned, compared_branches: compared}) {
  const title = 'Branches that changed direction';
  const about =
    `${grouped(turned.length)} of the ${quantity(compared, 'branch', 'branches')} ` +
    'that both sides have. Shares are of the old usual way.';
  return {
    title,
    content: [card(title, about, turned.length ? branchTable(turned) : note('None.'))],
  };
}
