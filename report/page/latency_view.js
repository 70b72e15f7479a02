// What each call of a function cost, and the slowest one's own flame graph.
import {addressOf} from './address.js';
import {bar, card, figures, flag, make, note, table} from './dom.js';
import {graphView} from './flame_view.js';
import {functionAt, functionLink, shortName} from './names.js';
import {grouped, noun, quantity} from './wording.js';

const UNITS = ['instructions', 'cycles', 'nanoseconds'],
  BARS = 32;

// With no digit that is finer than the resolution.
function coarse(cost, {resolution}) {
  if (cost < resolution && resolution > 1) return `<${grouped(resolution)}`;
  const step = 10 ** (String(resolution).length - 1);
  return grouped(Math.round(cost / step) * step);
}

// What ran may be only a copy, such as `f(int) (.isra.0)`. A name that the profile lacks, such as
// [interrupted], is only a frame.
const named = (profile, name) =>
  profile.functions.find((f) => f.name === name) ||
  functionAt(profile, {name}) ||
  profile.functions.find(
    (f) => f.name.startsWith(`${name} (.`) || f.name.startsWith(`${name}.`),
  ) || {name, profile};

const namesakes = ({latency}, name) => latency.filter((each) => each.name === name);

// A place holds for one build only, so it is given only where the name is not enough.
const placeOf = (profile, {name, place}) => namesakes(profile, name).length > 1 && place;

const addressIn = (view, profile, latency) =>
  addressOf(view, {name: latency.name, at: placeOf(profile, latency)});

const chosen = (profile, {name, at}) =>
  namesakes(profile, name).find((each) => !at || each.place === at);

// Each bar spans the same ratio of costs. Heights are logarithmic, so that one slow call shows.
function histogram(latency) {
  const costs = latency[latency.unit],
    least = Math.max(costs.min, costs.resolution),
    span = Math.log(Math.max(costs.max / least, 1.001));
  const counts = Array(BARS).fill(0);
  for (const [cost, calls] of latency.buckets) {
    const place = Math.log(Math.max(1, cost / least)) / span;
    counts[Math.min(BARS - 1, Math.floor(BARS * place))] += calls;
  }
  const columns = counts.map((calls, i) => {
    const from = coarse(Math.round(least * Math.exp((span * i) / BARS)), costs);
    const column = make('i', {title: `${quantity(calls, 'call')} from ${from} ${latency.unit}`});
    column.style.height = `${calls && 8 + (92 * Math.log(calls)) / Math.log(latency.calls + 1)}%`;
    return column;
  });
  return make('div.histogram', {role: 'img', ariaLabel: 'Calls, by cost'}, columns);
}

function spreadColumns(costsOf) {
  const titles = {min: 'Least', median: 'Median', p99: '99%', max: 'Greatest'};
  return Object.entries(titles).map(([key, title]) => ({
    title,
    cell: (row) => (costsOf(row) ? coarse(costsOf(row)[key], costsOf(row)) : ''),
  }));
}

// Measuring it takes time, so a page has it only on request.
function adviceView() {
  const advice = note(
    'To see what each call cost, and why the slowest was slow, write this page again with ',
    flag('--latency NAME'),
    '. It then has that function and the hottest ones. That needs the recordings, which ',
    flag('etmprof record --keep-raw FILE'),
    ' keeps: a branch list has only totals.',
  );
  return {title: 'Latency', content: [card('Latency', '', advice)]};
}

function listView(profile) {
  const link = (each) => [
    make(
      'a',
      {href: addressIn('latency', profile, each), title: each.name},
      shortName(named(profile, each.name)),
    ),
    placeOf(profile, each) && ' ',
    placeOf(profile, each) && make('small', {}, each.place),
  ];
  const columns = [
    {title: 'Function', kind: 'name', cell: link},
    {title: 'Calls', cell: (each) => grouped(each.calls)},
    {title: 'Distribution', cell: (each) => each.calls > 0 && histogram(each)},
    ...spreadColumns((each) => each[each.unit]),
    {title: 'In', cell: (each) => each.unit},
  ];
  const about = 'The named functions, then the hottest. A cost includes the callees.';
  const content = card('Latency', about, table(columns, profile.latency));
  content.classList.add('list');
  return {title: 'Latency', content: [content, note(profile.missing_units)]};
}

function remarksOn(latency) {
  return [
    [latency.cut_calls, 'parts of calls began or ended outside the trace, or at a gap.'],
    [latency.tail_calls, 'ended in a tail call. As in stacks, that callee counts for the caller.'],
    [latency.calls_with_unseen_code, 'ran code whose instructions are not known.'],
  ].map(([calls, what]) => calls > 0 && note(`${grouped(calls)} ${what}`));
}

function slowestTable(latency, units) {
  const costOf = (cost, unit) => (cost === undefined ? '?' : coarse(cost, latency[unit]));
  const {unit} = latency;
  return table(
    [
      {title: 'Call', kind: 'name', cell: (call) => String(call.number)},
      {title: 'Thread', cell: (call) => String(call.thread || '')},
      ...units.map((each) => ({title: each, cell: (call) => costOf(call[each], each)})),
      {
        title: 'Interrupted',
        cell: (call) => call.interrupted[unit] > 0 && costOf(call.interrupted[unit], unit),
      },
    ],
    latency.slowest,
  );
}

function excessTable(profile, latency) {
  const excessOf = (cause) => cause.slowest - cause.median,
    costs = latency[latency.unit];
  const indented = ({name, depth}) => ['\u00a0 '.repeat(depth), functionLink(named(profile, name))];
  return table(
    [
      {title: 'Function', kind: 'name', cell: indented},
      {
        title: 'Calls',
        cell: (cause) => `${grouped(cause.calls_in_slowest)} / ${grouped(cause.calls_in_median)}`,
      },
      {title: 'This call', cell: (cause) => coarse(cause.slowest, costs)},
      {title: 'Median', cell: (cause) => cause.calls_in_median > 0 && coarse(cause.median, costs)},
      {title: 'Excess', cell: (cause) => bar(excessOf(cause), excessOf(latency.excess[0]))},
    ],
    latency.excess,
  );
}

export function latencyView(profile, values) {
  if (!profile.latency) return adviceView();
  const latency = chosen(profile, values);
  if (!latency) return listView(profile);
  const {calls, slowest, unit} = latency,
    title = shortName(named(profile, latency.name)),
    units = UNITS.filter((each) => latency[each]);
  const spread = [
    {title: '', kind: 'name', cell: String},
    ...spreadColumns((each) => latency[each]),
    {
      title: 'Resolution',
      cell: (each) => (each === UNITS[0] ? 'exact' : grouped(latency[each].resolution)),
    },
  ];
  const flame = make(
    'a',
    {href: addressIn('slowest', profile, latency)},
    'Flame graph of the slowest call',
  );
  return {
    title,
    content: [
      card(
        title,
        placeOf(profile, latency),
        figures([grouped(calls), `completed ${noun(calls, 'call')}`]),
        ...(calls
          ? [histogram(latency), note(`Calls by their ${unit}. Both scales are logarithmic.`)]
          : []),
        table(spread, units),
        ...remarksOn(latency),
      ),
      latency.excess.length > 0 &&
        card(
          `Why call ${slowest[0].number} was slow`,
          `Its ${unit}, against a median call's.`,
          excessTable(profile, latency),
        ),
      calls > 0 &&
        card('Slowest calls', latency.tree.length > 0 && flame, slowestTable(latency, units)),
    ],
  };
}

// As a profile's stacks are, for the flame graph.
function stacksOf(profile, latency) {
  const functions = latency.labels.map((name) => named(profile, name));
  const nodes = latency.tree.map(([parent, label, inclusive, calls], i) => {
    return {parent: i ? parent : null, function: functions[label], inclusive, calls};
  });
  const amount = (cost) => `${coarse(cost, latency[latency.unit])} ${latency.unit}`;
  const title = `Call ${latency.slowest[0].number} of ${shortName(named(profile, latency.name))}`;
  return {nodes, instructions: nodes[0].inclusive, title, unit: latency.unit, amount};
}

export function slowestView(profile, values) {
  const latency = chosen(profile, values);
  if (!latency || !latency.tree.length) return listView(profile);
  if (!latency.stacks) latency.stacks = stacksOf(profile, latency);
  return graphView(latency.stacks, values);
}
