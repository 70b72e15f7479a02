// A function's name as a link, and the way back from its address to it.
import {addressOf} from './address.js';
import {make} from './dom.js';
import {scopesOf} from './name_parts.js';
import {groupedBy} from './profile.js';

export const keyOf = (f) => f.symbol || f.name;

// A compared function may have parts in several.
export function binaryName(f) {
  if (f.parts) return [...new Set(f.parts.flat().map(binaryName))].join(', ');
  return f.binary ? f.binary.name : '';
}

// Its symbols and aliases too.
export function namesOf(f) {
  const others = f.parts ? f.parts.flat().flatMap(namesOf) : f.aliases || [];
  return [...new Set([f.name, keyOf(f), ...others])];
}

// A symbol may have a version, which need not be given.
export const isKnownAs = (f, wanted) =>
  namesOf(f).some((name) => name === wanted || name.replace(/@(?!plt$).*/, '') === wanted);

// Addresses hold names, so they also work in the page of another recording.
function namesakes(profile, key, binary) {
  if (!profile.by_key) profile.by_key = groupedBy(profile.functions, keyOf);
  return (profile.by_key.get(key) || []).filter((f) => !binary || binaryName(f) === binary);
}

export function functionAt(profile, {name, in: binary, n}) {
  return (
    namesakes(profile, name, binary)[(Number(n) || 1) - 1] ||
    (!n &&
      profile.functions.find((f) => isKnownAs(f, name) && (!binary || binaryName(f) === binary)))
  );
}

export function addressOfFunction(f, place = {}) {
  // In a comparison, a link leads to both sides.
  if (f.compared || f.parts) return addressOf('function', {name: keyOf(f.compared || f), ...place});
  const n = namesakes(f.profile, keyOf(f), binaryName(f)).indexOf(f) + 1;
  return addressOf('function', {name: keyOf(f), in: binaryName(f), n: n > 1 && n, ...place});
}

export const shortName = (f) => f.short_name || f.name;

// One line that keeps the function as room runs out. Its namespaces go, its arguments, its class.
export function label(text) {
  const [outer, owner, own, rest] = scopesOf(text);
  const part = (kind, words) => words && make(kind, {}, words);
  return make(
    'span.label',
    {},
    part('span.outer', outer),
    part('span', owner),
    make('span.own', {}, own),
    part('span.rest', rest),
  );
}

// A function that is not known gives plain text.
export function functionLink(f, place) {
  if (!f) return make('span.faint', {}, '(another binary, or not recorded)');
  return make('a.function', {href: addressOfFunction(f, place), title: f.name}, shortName(f));
}

export function linkWithBinary(f, place) {
  const binary = f && f.binary && f.binary.name + (f.is_inlined ? ', inlined' : '');
  return [functionLink(f, place), binary && [' ', make('small', {}, binary)]].flat();
}
