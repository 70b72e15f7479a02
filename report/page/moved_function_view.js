// One function of a comparison: its callers, callees and code, old beside new.
import {addressWith} from './address.js';
import {codePanes} from './code_panes.js';
import {card, figures, make, note, pair, table} from './dom.js';
import {nameHeading, noSuchFunction} from './function_view.js';
import {branchTable, points, share} from './moved_view.js';
import {functionLink, shortName} from './names.js';
import {flatNeighbours} from './neighbours.js';
import {groupedBy, sum} from './profile.js';
import {grouped, quantity} from './wording.js';

const SIDES = ['old', 'new'],
  MOST_PARTS = 8;

function neighbourCard(title, f, end) {
  const rows = f.parts.flatMap((parts, side) =>
    parts.flatMap((part) => flatNeighbours(part)[end].map((row) => ({...row, side}))),
  );
  const merged = [...groupedBy(rows, (row) => row.function && row.function.compared)].map(
    ([other, group]) => ({
      other,
      calls: [0, 1].map((side) =>
        sum(
          group.filter((r) => r.side === side),
          'calls',
        ),
      ),
    }),
  );
  merged.sort((a, b) => Math.max(...b.calls) - Math.max(...a.calls));
  const columns = [
    {title: 'Function', kind: 'name', cell: (row) => functionLink(row.other)},
    ...SIDES.map((id, side) => ({title: `Calls, ${id}`, cell: (row) => grouped(row.calls[side])})),
  ];
  return card(title, '', merged.length ? table(columns, merged, 6) : note('None.'));
}

function sideOfCode(f, side, values, shown) {
  const parts = f.parts[side].slice(0, MOST_PARTS),
    rest = f.parts[side].length - parts.length;
  const panes = parts.map((part) => codePanes(part, values, [shown], SIDES[side] + '-'));
  const content = parts.flatMap((part, i) =>
    [parts.length > 1 && note(`${part.name}, in ${part.binary.name}`), panes[i].content].flat(),
  );
  const node = card(
    side ? 'New' : 'Old',
    parts.length > 0 && parts[0].binary.path,
    parts.length ? content : note('It did not run.'),
    rest > 0 &&
      note(`${quantity(rest, 'colder part or namesake', 'colder parts or namesakes')} not shown.`),
  );
  return {node, panes};
}

function codeChoice(shown, isOneBuild) {
  const tab = (code, text) => {
    const link = make('a', {ariaCurrent: code === shown ? 'true' : null}, text);
    // By the time of a click, the address may have another chosen row.
    link.onclick = () => void (link.href = addressWith({code}));
    return Object.assign(link, {href: addressWith({code})});
  };
  const caution =
    !isOneBuild &&
    shown === 'source' &&
    make('small', {}, 'The builds differ, and source that has changed since fits only one.');
  return make('nav', {}, tab('source', 'Source'), tab('disassembly', 'Disassembly'), caution);
}

export function movedFunctionView(comparison, values) {
  const f = comparison.functions.find((other) => other.symbol === values.name);
  if (!f) return noSuchFunction(values.name);
  const isOneBuild = new Set(f.parts.flat().map((part) => part.binary.build_id)).size === 1;
  const shown = (values.code ? values.code === 'source' : isOneBuild) ? 'source' : 'disassembly';
  const code = [0, 1].map((side) => sideOfCode(f, side, values, shown));
  const choice = codeChoice(shown, isOneBuild);
  const turned = comparison.turned_branches.filter((branch) => branch.sites[1].function === f);
  const total = (id, side) => [
    share(f[id]),
    `${id}: ${quantity(sum(f.parts[side], 'instructions'), 'instruction')}`,
  ];
  return {
    title: shortName(f),
    content: [
      nameHeading(f),
      figures([points(f.change), 'points'], ...SIDES.map(total)),
      pair(neighbourCard('Callers', f, 'callers'), neighbourCard('Callees', f, 'callees')),
      turned.length > 0 && card('Branches that changed direction', '', branchTable(turned)),
      choice,
      pair(...code.map(({node}) => node)),
    ],
    settle() {
      if (values.code) {
        choice.querySelector('[aria-current]').focus({preventScroll: true});
        choice.scrollIntoView();
      }
      for (const panes of code.flatMap((side) => side.panes)) panes.settle();
    },
  };
}
