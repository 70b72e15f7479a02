// What a profile lacks: lost trace, binaries that were not found, and code left out of the page.
import {flag, make, withFlags} from './dom.js';
import {grouped, percent, quantity} from './wording.js';

// Code with no sample may still have run.
export const knowsCoverage = (binary) => !binary.is_estimate;
export const sourceOf = (profile) => (profile.sampling ? 'samples' : 'trace');

// Each remark is a lead and the rest.
function lossRemarks(profile, severity) {
  return profile.losses
    .filter((loss) => loss.severity === severity)
    .map((loss) => {
      const amount = quantity(loss.count, loss.unit.slice(0, -1));
      const share = loss.share ? ` (${percent(loss.share)} of all)` : '';
      const lost = loss.unit === 'times' ? `${sourceOf(profile)} lost ${amount}` : `${amount} lost`;
      return [`${loss.cause}: ${lost}${share}.`, loss.advice];
    });
}

// Without its code a binary has no instructions, but its paths are known.
export function shareOfTrace(profile, binary) {
  return binary.instructions
    ? [binary.instructions, profile.instructions]
    : [binary.paths, profile.paths];
}

export function warningsOf(profile) {
  const missing = profile.binaries.filter((binary) => !binary.found);
  missing.sort((a, b) => b.paths - a.paths);
  const share = (binary) => percent(...shareOfTrace(profile, binary));
  return [
    ...(profile.is_estimate
      ? [
          [
            'Counts are estimates.',
            profile.sampling ? profile.sampling.verdict : 'Some are from samples.',
          ],
        ]
      : []),
    ...lossRemarks(profile, 'warning'),
    ...missing.map((b) => [
      `${b.name}, with ${share(b)} of the ${sourceOf(profile)},`,
      `${b.problem}.${b.instructions ? '' : ' Other shares are of the rest.'}`,
    ]),
    ...profile.warnings.map((text) => ['', text + '.']),
  ];
}

// Rust's symbols have dollar signs.
const shellWord = (text) => (/^[\w.@]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export function howToAddCode(f) {
  const option =
    f && !f.compared ? [flag(`--annotate ${shellWord(f.symbol)}`), ' adds it, and '] : [];
  const order = f && f.compared ? 'that moved most' : 'hottest';
  return [...option, flag('--top N'), ` gives the code of the N ${order}.`];
}

// What is less than a warning.
export function traceNotesOf(profile) {
  return [
    profile.is_emulated && ['Emulated.', 'The program ran under QEMU, which says nothing of time.'],
    ...lossRemarks(profile, 'note'),
  ].filter(Boolean);
}

export const onBothSides = (sides, remarksOf) =>
  sides.flatMap((profile, side) =>
    remarksOf(profile).map(([lead, rest]) => [`${side ? 'New' : 'Old'}: ${lead}`, rest]),
  );

export function notesOf(profile) {
  const named = profile.functions.filter((f) => f.address);
  const held = named.filter((f) => f.code !== null);
  return [
    !profile.losses.length && [profile.sampling ? 'No sample was lost.' : 'No trace was lost.', ''],
    ...traceNotesOf(profile),
    ...profile.binaries.filter((b) => b.found && b.problem).map((b) => [b.name, b.problem + '.']),
    held.length < named.length && [
      `This page has the code of ${grouped(held.length)} of the ${quantity(
        named.length,
        'function',
      )},`,
      ['to bound its size. ', ...howToAddCode()],
    ],
  ].filter(Boolean);
}

export function remarkList(remarks) {
  const item = ([lead, rest]) =>
    make('li', {}, make('b', {}, lead), ' ', typeof rest === 'string' ? withFlags(rest) : rest);
  return make('ul.remarks', {}, remarks.map(item));
}
