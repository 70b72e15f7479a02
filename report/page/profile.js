// The page's data, with objects in place of indexes. report/page.cc writes it.
import {fileName} from './wording.js';

function rowsOf({columns, rows}) {
  return rows.map((values) => {
    const row = {};
    columns.forEach((column, i) => (row[column] = values[i]));
    return row;
  });
}

export function groupedBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (groups.has(key)) {
      groups.get(key).push(row);
    } else {
      groups.set(key, [row]);
    }
  }
  return groups;
}

export const sum = (rows, key) => rows.reduce((total, row) => total + row[key], 0);
export const largestFirst = (rows, key) => rows.sort((a, b) => b[key] - a[key]);

// Functions that are only frames, such as those that were always inlined, join the others.
function linkStacks(profile) {
  const {stacks} = profile;
  const frames = rowsOf(stacks.functions).map((frame) => {
    let f = profile.functions[frame.function];
    if (!f) {
      const {name, short_name, symbol, calls, code, is_inlined} = frame;
      f = {name, short_name, symbol, binary: profile.binaries[frame.binary], is_frame: true};
      profile.functions.push(Object.assign(f, {instructions: 0, calls, code, is_inlined}));
    }
    return Object.assign(f, {inclusive: frame.inclusive, own: frame.own});
  });
  stacks.edges = rowsOf(stacks.edges);
  for (const edge of stacks.edges) {
    Object.assign(edge, {caller: frames[edge.caller], callee: frames[edge.callee]});
  }
  stacks.nodes = rowsOf(stacks.nodes);
  for (const node of stacks.nodes) node.function = frames[node.function];
}

export function linkProfile(profile) {
  profile.binaries.forEach((binary, index) =>
    Object.assign(binary, {index, name: fileName(binary.path)}),
  );
  const functions = (profile.functions = rowsOf(profile.functions));
  for (const f of functions) f.binary = profile.binaries[f.binary];
  profile.call_sites = rowsOf(profile.call_sites);
  for (const site of profile.call_sites) {
    for (const end of ['caller', 'callee', 'stub']) site[end] = functions[site[end]];
  }
  if (profile.stacks) linkStacks(profile);
  for (const f of functions) f.profile = profile;
  return profile;
}

// As from a function to its cold part, which is no call of the function.
export const areParts = (f, other) =>
  Boolean(other) && f !== other && f.compared === other.compared;

function countCalls(profile, side) {
  for (const part of profile.functions) part.compared.calls[side] += part.calls;
  for (const {caller, callee, count} of profile.call_sites) {
    const {calls} = caller.compared;
    if (areParts(caller, callee)) calls[side] -= Math.min(calls[side], count);
  }
}

// Each compared function gets its `parts` and `calls` on each side, and each part knows it as
// `compared`. One that has a `problem` has no `change`.
export function linkComparison(comparison, sides) {
  const functions = (comparison.functions = rowsOf(comparison.functions));
  for (const f of functions) {
    Object.assign(f, {parts: [[], []], calls: [0, 0], change: f.problem ? null : f.new - f.old});
  }
  sides.forEach((profile, side) =>
    profile.compared.forEach((number, index) => {
      functions[number].parts[side].push(profile.functions[index]);
      profile.functions[index].compared = functions[number];
    }),
  );
  sides.forEach(countCalls);
  for (const branch of comparison.turned_branches) {
    for (const site of branch.sites) site.function = functions[site.function];
  }
  return Object.assign(comparison, {sides});
}
