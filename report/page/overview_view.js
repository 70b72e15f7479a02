// Where a reader starts: totals, the map, the hottest functions and the binaries.
import {addressOf} from './address.js';
import {bar, card, figures, make, note, pair, table} from './dom.js';
import {linkWithBinary} from './names.js';
import {executionMap, zoomOf} from './treemap.js';
import {knowsCoverage, notesOf, remarkList, shareOfTrace, sourceOf} from './trust.js';
import {compact, grouped, noun, percent, size} from './wording.js';
import {workingSetCurve} from './working_set.js';

function totals(profile) {
  const {instructions, recordings, trace_bytes} = profile;
  const functions = profile.functions.filter((f) => f.address).length;
  const hot = profile.working_set.find((point) => point.share >= 0.99);
  return figures(
    instructions > 0 && [compact(instructions), noun(instructions, 'instruction')],
    [grouped(recordings), noun(recordings, 'recording')],
    trace_bytes > 0 && [size(trace_bytes), `of ${sourceOf(profile)}`],
    functions > 0 && [
      grouped(functions),
      `${noun(functions, 'function')} ${profile.binaries.every(knowsCoverage) ? 'ran' : 'seen'}`,
    ],
    hot && [size(hot.bytes), 'of code runs 99%'],
  );
}

function hottestFunctions(profile) {
  const columns = [
    {title: 'Function', kind: 'name', cell: (f) => linkWithBinary(f)},
    {title: 'Share', cell: (f) => bar(f.instructions, profile.instructions)},
  ];
  return table(columns, profile.functions.filter((f) => !f.is_frame).slice(0, 8));
}

function binaries(profile) {
  const link = (b) => make('a', {href: addressOf('functions', {binary: b.name})}, b.path);
  const ifFound = (cell) => (b) => (b.found ? cell(b) : make('b.bad', {}, 'Not found'));
  const share = (b) => {
    const [part, whole] = shareOfTrace(profile, b);
    const of = b.instructions ? '' : ` of the ${sourceOf(profile)}`;
    return bar(part, whole, percent(part, whole) + of);
  };
  const covered = (b) => knowsCoverage(b) && percent(b.covered_bytes, b.code_bytes);
  const columns = [
    {title: 'Binary', kind: 'name', cell: (b) => (b.instructions ? link(b) : b.path)},
    {title: 'Build', cell: (b) => b.build_id.slice(0, 8)},
    profile.binaries.some(knowsCoverage)
      ? {title: 'Covered', cell: ifFound(covered)}
      : {title: 'Size', cell: ifFound((b) => size(b.code_bytes))},
    {title: 'Share', cell: share},
  ];
  const isShort = profile.binaries.some((b) => !b.instructions && !b.found);
  return [
    table(
      columns,
      [...profile.binaries].sort((a, b) => a.found - b.found || (a.found ? 0 : b.paths - a.paths)),
      12,
    ),
    isShort &&
      note(
        'A binary that was not found has a share of the ',
        profile.sampling ? 'samples' : "trace's paths",
        '. Every other share ',
        'is of the instructions in those that were found.',
      ),
  ];
}

function mispredicted(profile) {
  const place = (branch) => {
    const f = profile.functions.find(
      ({name, binary}) => name === branch.function && binary && binary.index === branch.binary,
    );
    return f ? linkWithBinary(f, {at: branch.address_hex}) : branch.function;
  };
  const columns = [
    {title: 'Function', kind: 'name', cell: place},
    {title: 'Address', cell: (branch) => branch.address_hex},
    {title: 'Mispredictions', cell: (branch) => grouped(branch.mispredictions)},
    {title: 'Rate', cell: (branch) => bar(branch.mispredictions, branch.executions)},
  ];
  return card('Most mispredicted branches', '', table(columns, profile.sampling.mispredicted, 8));
}

export function overviewView(profile, values) {
  const map = executionMap(
    profile,
    profile.binaries.find((binary) => zoomOf(binary) === values.zoom),
  );
  const notes = notesOf(profile);
  return {
    content: [
      totals(profile),
      profile.instructions > 0 &&
        card(
          'Where execution goes',
          'Area is instructions. Click a binary to zoom, or a function to open it.',
          map.node,
        ),
      profile.working_set.length > 0 &&
        pair(
          card('Hottest functions', '', hottestFunctions(profile)),
          card(
            'Working set',
            'The hottest code, against its share of the instructions.',
            workingSetCurve(profile.working_set),
          ),
        ),
      profile.sampling && profile.sampling.mispredicted.length > 0 && mispredicted(profile),
      pair(
        card('Binaries', '', binaries(profile)),
        notes.length > 0 && card('Notes', '', remarkList(notes)),
      ),
    ],
    settle: map.draw,
  };
}
