// The code of one function on both sides of a comparison. Each row knows its counterpart, so the
// panes move together, and a row has its change in points of its side's instructions.
import {codeOf} from './code.js';
import {codePanes} from './code_panes.js';
import {groupedBy, sum} from './profile.js';

export const SIDES = ['old', 'new'];

export const isOneBuild = (a, b) =>
  a.build_id === b.build_id && Boolean(a.build_id || a.path === b.path);

const LIKENESSES = [
  (a, b) => isOneBuild(a.binary, b.binary) && a.address === b.address,
  (a, b) => a.binary.name === b.binary.name && a.symbol === b.symbol,
  (a, b) => a.symbol === b.symbol,
  (a) => a.compared.parts.every((parts) => parts.length === 1),
];

// The old and new parts that stand for each other, the surest first.
export function pairsOf([before, after]) {
  const pairs = [],
    free = new Set([...before, ...after]);
  for (const areAlike of LIKENESSES) {
    for (const a of before) {
      const b = free.has(a) && after.find((part) => free.has(part) && areAlike(a, part));
      if (b && free.delete(a) && free.delete(b)) pairs.push([a, b]);
    }
  }
  return pairs;
}

// Lines move when source is edited, so each is known by its text and how often that came before.
function keyedLines(source) {
  const alike = [...groupedBy(source, (row) => row.text.trim())];
  return new Map(alike.flatMap(([text, rows]) => rows.map((row, i) => [`${i} ${text}`, row])));
}

// One side's code, with the ways to look a row up.
function indexed(part, total) {
  const code = codeOf(part),
    byLine = groupedBy(code.instructions, (row) => row.line);
  const instructionsOf = (row) => (row.address ? [row] : byLine.get(row.line) || []);
  return {
    ...code,
    byKey: keyedLines(code.source),
    byAddress: new Map(code.instructions.map((row) => [row.address, row])),
    shareOf: (row) => (row ? sum(instructionsOf(row), 'count') / total : 0),
    branchesOf: (row) => (row ? instructionsOf(row).filter(({ways}) => ways) : []),
  };
}

// Of the rows of `own`. Across builds, an instruction has only the counterpart of its line.
function counterparts(own, other, isSameCode) {
  const lines = new Map([...own.byKey].map(([key, row]) => [row.line, other.byKey.get(key)]));
  return (row) =>
    row.address && isSameCode ? other.byAddress.get(row.address) : lines.get(row.line);
}

// Each side's busiest branch of a line may be another. Both sides show the same one, or none.
function sharedWays(own, others, isSameCode) {
  if (!isSameCode) return own.length === 1 && others.length <= 1 ? own[0].ways : null;
  const byAddress = [...groupedBy([...own, ...others], (row) => row.address)];
  byAddress.sort(([a, x], [b, y]) => sum(y, 'count') - sum(x, 'count') || a.localeCompare(b));
  const shared = own.find((row) => row.address === byAddress[0][0]);
  return shared && shared.ways;
}

// Gives both sides' panes. `totals` are the instructions that shares are of.
export function pairedPanes(pair, totals, values, shown) {
  const panesOf = (side, other) =>
    codePanes(pair[side], values, {shows: [shown], prefix: SIDES[side] + '-', other});
  if (!pair.every(codeOf)) return [panesOf(0), panesOf(1)];
  const isSameCode = LIKENESSES[0](...pair),
    codes = pair.map((part, side) => indexed(part, totals[side]));
  const hasSource = codes.every((code) => code.source.length > 0);
  const counterpartOn = [0, 1].map((side) =>
    counterparts(codes[side], codes[1 - side], isSameCode),
  );
  const changeOn = (side) => (row) =>
    (side ? 1 : -1) *
    (codes[side].shareOf(row) - codes[1 - side].shareOf(counterpartOn[side](row)));

  // Both sides start at the row that changed most.
  const byInstruction = isSameCode && (shown === 'disassembly' || !hasSource);
  const moved = (row) => Math.abs(changeOn(1)(row));
  const first = codes[1][byInstruction ? 'instructions' : 'source']
    .filter((row) => counterpartOn[1](row) && moved(row) > 0)
    .reduce((a, b) => (!a || moved(b) > moved(a) ? b : a), null);

  const panes = [0, 1].map((side) => {
    const counterpartOf = counterpartOn[side];
    return panesOf(side, {
      firstRow: first && (side ? first : counterpartOn[1](first)),
      follow: (row) => panes[1 - side].choose(counterpartOf(row)),
      followScroll: (row) => counterpartOf(row) && panes[1 - side].scrollToRow(counterpartOf(row)),
      changeOfLine: hasSource ? changeOn(side) : undefined,
      changeOfInstruction: isSameCode ? changeOn(side) : undefined,
      waysOfLine: (row) =>
        sharedWays(
          codes[side].branchesOf(row),
          codes[1 - side].branchesOf(counterpartOf(row)),
          isSameCode,
        ),
    });
  });
  return panes;
}
