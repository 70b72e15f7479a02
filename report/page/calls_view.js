// The calls through a register, the hottest first, each with its targets.
import {codeOf} from './code.js';
import {bar, card, focusLinkIn, make, note, table} from './dom.js';
import {addressOfFunction, linkWithBinary} from './names.js';
import {groupedBy, largestFirst, sum} from './profile.js';
import {fileName, grouped, quantity} from './wording.js';

const MOST_TARGETS = 5;

function indirectCalls(profile) {
  const groups = groupedBy(
    profile.call_sites.filter((site) => site.is_indirect),
    (site) => `${site.caller.binary.index} ${site.address}`,
  );
  const calls = [...groups.values()].map((sites) => ({
    ...sites[0],
    count: sum(sites, 'count'),
    sites: largestFirst(sites, 'count'),
  }));
  return largestFirst(calls, 'count');
}

function placeLink({caller, address}) {
  const code = codeOf(caller),
    row = code && code.instructions.find((r) => r.address === address);
  const text = row && row.line ? `${fileName(code.file)}:${row.line}` : `at ${address}`;
  return make('a.place', {href: addressOfFunction(caller, {at: address})}, text);
}

function targetList({sites, count}) {
  const target = (site) =>
    make('div.target', {}, bar(site.count, count), make('div', {}, linkWithBinary(site.callee)));
  const rest = sites.slice(MOST_TARGETS);
  const onclick = () => {
    const added = rest.map(target);
    more.after(...added);
    more.hidden = true;
    focusLinkIn(added[0]);
  };
  const more =
    rest.length > 0 && make('button.more.unfolds', {onclick}, quantity(rest.length, 'more target'));
  return [...sites.slice(0, MOST_TARGETS).map(target), more];
}

export function callsView(profile) {
  const calls = indirectCalls(profile);
  const columns = [
    {
      title: 'Caller',
      kind: 'name half',
      cell: (call) => [
        ...linkWithBinary(call.caller, {at: call.address}),
        make('div', {}, placeLink(call)),
      ],
    },
    {title: 'Calls', cell: (call) => grouped(call.count)},
    {title: 'Targets', kind: 'name half', cell: targetList},
  ];
  const title = 'Indirect calls';
  const content = calls.length ? table(columns, calls, 50) : note('None is known to have run.');
  return {title, content: [card(title, 'The hottest first. Tail calls count too.', content)]};
}
