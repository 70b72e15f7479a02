// One function of a comparison: its callers, callees and code, old beside new.
import {addressWith} from './address.js';
import {codePanes} from './code_panes.js';
import {card, figures, make, note, pair, table} from './dom.js';
import {nameHeading, noSuchFunction} from './function_view.js';
import {branchTable} from './moved_view.js';
import {binaryName, functionLink, isKnownAs, shortName} from './names.js';
import {flatNeighbours} from './neighbours.js';
import {isOneBuild, pairedPanes, pairsOf, SIDES} from './paired_code.js';
import {areParts, groupedBy, sum} from './profile.js';
import {grouped, points, quantity, share} from './wording.js';

const MOST_PARTS = 8;

function neighbourCard(title, f, end) {
  const rowsOf = (part) => flatNeighbours(part)[end].filter((row) => !areParts(part, row.function));
  const rows = f.parts.flatMap((parts, side) =>
    parts.flatMap(rowsOf).map((row) => ({...row, side})),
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

// Whether the side has the binaries of the function's other side, but only other builds of them.
const hasOtherBuild = (f, profile, side) =>
  f.parts[1 - side].some(({binary}) => {
    const namesakes = profile.binaries.filter((other) => other.name === binary.name);
    return namesakes.length > 0 && !namesakes.some((other) => isOneBuild(binary, other));
  });

function whyAbsent(f, profile, side) {
  if (f.problem) return `${f.problem}, so nothing is known of it here.`;
  const lost = (isCause) => profile.losses.some(isCause);
  const doubts = [
    hasOtherBuild(f, profile, side) && 'this build inlined or renamed it',
    lost(({cause}) => cause.startsWith('trimmed')) && 'it was trimmed',
    lost(({cause, severity}) => severity === 'warning' && !cause.startsWith('trimmed')) &&
      'it is in trace that was lost',
    profile.binaries.some((binary) => !binary.found) && 'it is in a binary that was not found',
    profile.is_estimate && 'no sample met it',
  ].filter(Boolean);
  return ['It did not run', ...doubts].join(', or ') + '.';
}

// `paired` has the panes of the parts that have a counterpart.
function sideOfCode(f, profile, side, paired, values, shown) {
  const parts = f.parts[side].slice(0, MOST_PARTS),
    rest = f.parts[side].length - parts.length;
  const panes = parts.map(
    (part) =>
      paired.get(part) || codePanes(part, values, {shows: [shown], prefix: SIDES[side] + '-'}),
  );
  const content = parts.flatMap((part, i) =>
    [parts.length > 1 && note(`${part.name}, in ${part.binary.name}`), panes[i].content].flat(),
  );
  const node = card(
    side ? 'New' : 'Old',
    parts.length > 0 && parts[0].binary.path,
    parts.length ? content : note(whyAbsent(f, profile, side)),
    rest > 0 &&
      note(`${quantity(rest, 'colder part or namesake', 'colder parts or namesakes')} not shown.`),
  );
  return {node, panes};
}

function codeChoice(shown, buildsDiffer) {
  const tab = (code, text) => {
    const link = make('a', {ariaCurrent: code === shown ? 'true' : null}, text);
    // By the time of a click, the address may have another chosen row.
    link.onclick = () => void (link.href = addressWith({code}));
    return Object.assign(link, {href: addressWith({code})});
  };
  const caution =
    buildsDiffer &&
    make(
      'small',
      {},
      'The builds differ, so a branch may be inverted, and source with no MD5 may fit only one.',
    );
  return make('nav', {}, tab('source', 'Source'), tab('disassembly', 'Disassembly'), caution);
}

export function movedFunctionView(comparison, values) {
  const {functions, sides, totals} = comparison;
  const f =
    functions.find((other) => other.symbol === values.name) ||
    functions.find((other) => isKnownAs(other, values.name));
  if (!f) return noSuchFunction(values.name);
  const pairs = f.problem ? [] : pairsOf(f.parts.map((parts) => parts.slice(0, MOST_PARTS)));
  const buildsDiffer = pairs.some(([a, b]) => !isOneBuild(a.binary, b.binary));
  const shown = (values.code ? values.code === 'source' : !buildsDiffer) ? 'source' : 'disassembly';
  const paired = new Map(
    pairs.flatMap((parts) =>
      pairedPanes(parts, totals, values, shown).map((panes, side) => [parts[side], panes]),
    ),
  );
  const code = sides.map((profile, side) => sideOfCode(f, profile, side, paired, values, shown));
  const choice = codeChoice(shown, buildsDiffer);
  const turned = comparison.turned_branches.filter((branch) => branch.sites[1].function === f);
  const total = (id, side) => [
    share(f[id]),
    `${id}: ${quantity(sum(f.parts[side], 'instructions'), 'instruction')}`,
  ];
  return {
    title: shortName(f),
    content: [
      nameHeading(f, binaryName(f)),
      f.problem
        ? note(make('b.bad', {}, 'Not compared. '), f.problem + '.')
        : figures([points(f.change), 'points'], ...SIDES.map(total)),
      !f.problem &&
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
