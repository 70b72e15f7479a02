// A function's name as a link, and the way back from its address to it.
import {addressOf} from './address.js';
import {make} from './dom.js';
import {groupedBy} from './profile.js';

const keyOf = (f) => f.symbol || f.name;
const binaryName = (f) => (f.binary ? f.binary.name : '');

// Addresses hold names, so they also work in the page of another recording.
function namesakes(profile, key, binary) {
  if (!profile.by_key) profile.by_key = groupedBy(profile.functions, keyOf);
  return (profile.by_key.get(key) || []).filter((f) => !binary || binaryName(f) === binary);
}

export function functionAt(profile, {name, in: binary, n}) {
  return namesakes(profile, name, binary)[(Number(n) || 1) - 1];
}

export function addressOfFunction(f, place = {}) {
  // In a comparison, a link leads to both sides.
  if (f.compared || f.parts) return addressOf('function', {name: keyOf(f.compared || f), ...place});
  const n = namesakes(f.profile, keyOf(f), binaryName(f)).indexOf(f) + 1;
  return addressOf('function', {name: keyOf(f), in: binaryName(f), n: n > 1 && n, ...place});
}

export const shortName = (f) => f.short_name || f.name;

// A function that is not known gives plain text.
export function functionLink(f, place) {
  if (!f) return make('span.faint', {}, '(another binary, or not recorded)');
  return make('a.function', {href: addressOfFunction(f, place), title: f.name}, shortName(f));
}

export function linkWithBinary(f, place) {
  const binary = f && f.binary && f.binary.name + (f.is_frame ? ', inlined' : '');
  return [functionLink(f, place), binary && [' ', make('small', {}, binary)]].flat();
}

const searchedText = (f) => `${f.name}\n${f.short_name || ''}\n${f.symbol || ''}`.toLowerCase();

// `libc` names libc.so.6. Were any part enough, `route` would match every function of `router`.
function namesBinary(word, f) {
  const name = binaryName(f).toLowerCase(),
    at = name.indexOf(word);
  return at >= 0 && !/[a-z]/.test(name.charAt(at - 1) + name.charAt(at + word.length));
}

// Gives a test of functions, or null for no search. Each word must be in the function's name or
// name its binary, in any case.
export function searchFor(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return !words.length
    ? null
    : (f) => {
        if (!f.searched) f.searched = searchedText(f);
        return words.every((word) => f.searched.includes(word) || namesBinary(word, f));
      };
}

export function searchBox(value, onChange) {
  const box = make('input', {
    type: 'search',
    value: value || '',
    placeholder: 'Search functions  ( / )',
    ariaLabel: 'Search',
    oninput: () => onChange(box.value),
  });
  return box;
}
