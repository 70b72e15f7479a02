// What moved between two profiles: functions' shares, and branches' directions.
import {bar, card, figures, make, note, table} from './dom.js';
import {functionList} from './function_list.js';
import {functionLink} from './names.js';
import {sum} from './profile.js';
import {compact, grouped, noun, percent, quantity} from './wording.js';

const LEAST_SHOWN = 0.00005;
// Bars are scaled to at least one point, so that noise does not look like change.
const LEAST_SCALE = 0.01;

export const share = (value) =>
  value > 0 && value < LEAST_SHOWN ? '<0.01%' : (100 * value).toFixed(2) + '%';

export function points(change) {
  const sign = Math.abs(change) < LEAST_SHOWN ? '' : change < 0 ? '−' : '+';
  return sign + Math.abs(100 * change).toFixed(2);
}

function changeBar(change, largest) {
  const node = bar(Math.abs(change), largest, points(change));
  node.classList.add(change < 0 ? 'loss' : 'gain');
  return node;
}

function totals({overlap, is_by_instruction, uncompared, turned_branches, sides}) {
  const turned = turned_branches.length;
  const total = ({instructions}, side) => [
    compact(instructions),
    `${side} ${noun(instructions, 'instruction')}`,
  ];
  return figures(
    [share(overlap), `overlap, by ${is_by_instruction ? 'instruction' : 'function'}`],
    uncompared > 0 && [share(uncompared), 'has no symbols, and was not compared'],
    total(sides[0], 'old'),
    total(sides[1], 'new'),
    [grouped(turned), `${noun(turned, 'branch', 'branches')} turned`],
  );
}

export function movedView(comparison, values) {
  const {functions} = comparison;
  const largest = Math.max(LEAST_SCALE, functions[0].change, -functions.at(-1).change);
  const side = (id, title, number) => {
    const calls = (f) => sum(f.parts[number], 'calls');
    return [
      {id, title, key: (f) => f[id], cell: (f) => (f.parts[number].length ? share(f[id]) : '–')},
      {
        id: id + '-calls',
        title: title + ' calls',
        kind: 'minor',
        key: calls,
        cell: (f) => (calls(f) ? grouped(calls(f)) : ''),
      },
    ];
  };
  const [[oldShare, oldCalls], [newShare, newCalls]] = [
    side('old', 'Old', 0),
    side('new', 'New', 1),
  ];
  const columns = [
    {id: 'name', title: 'Function', kind: 'name', key: (f) => f.name, cell: (f) => functionLink(f)},
    oldCalls,
    newCalls,
    oldShare,
    newShare,
    {
      id: 'change',
      title: 'Change, in points',
      key: (f) => Math.abs(f.change),
      cell: (f) => changeBar(f.change, largest),
    },
  ];
  const list = functionList('What moved', functions, columns, 'change', values);
  return {content: [totals(comparison), list]};
}

export function branchTable(branches) {
  const link = ({name, sites: [before, after]}) => {
    const place = {'old-at': before.address, 'new-at': after.address};
    return after.function ? functionLink(after.function, place) : name;
  };
  const columns = [
    {title: 'Function', kind: 'name', cell: (b) => [link(b), ' ', make('small', {}, b.place)]},
    {title: 'Runs', kind: 'minor', cell: (b) => grouped(b.runs)},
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
