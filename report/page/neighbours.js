// A function's callers and callees. Each is a row with its `function`, if that is known, its
// `calls` and, from stacks, its `inclusive` instructions. A caller has the `address` of its busiest
// call.
import {groupedBy, largestFirst, sum} from './profile.js';

function totalled(sites, end) {
  const rows = [...groupedBy(largestFirst(sites, 'count'), end)].map(([f, group]) => ({
    function: f,
    calls: sum(group, 'count'),
    address: group[0].address,
  }));
  return largestFirst(rows, 'calls');
}

export function flatNeighbours(f) {
  const sites = f.profile.call_sites;
  const incoming = sites.filter((site) => site.callee === f || site.stub === f);
  const unexplained = f.calls - sum(incoming, 'count');
  if (unexplained > 0) incoming.push({count: unexplained});
  const outgoing = sites.filter((site) => site.caller === f || site.stub === f);
  return {
    callers: totalled(incoming, (site) => site.caller),
    callees: totalled(outgoing, (site) =>
      site.caller !== f && site.callee === f ? undefined : site.callee,
    ),
  };
}

export function neighbours(f) {
  const flat = flatNeighbours(f);
  if (f.inclusive === undefined) return flat;
  const addresses = new Map(flat.callers.map((row) => [row.function, row.address]));
  const rows = (own, other) =>
    largestFirst(
      f.profile.stacks.edges
        .filter((edge) => edge[own] === f)
        .map((edge) => ({...edge, function: edge[other], address: addresses.get(edge[other])})),
      'inclusive',
    );
  return {callers: rows('callee', 'caller'), callees: rows('caller', 'callee')};
}
