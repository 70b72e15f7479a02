// The search for functions, in lists and in the flame graph.
import {make} from './dom.js';
import {outlinesOf} from './name_parts.js';
import {binaryName, namesOf} from './names.js';

const MANGLED = /^_[ZR]/;

// Template arguments, parameters and symbols are full of the names of other things, so they are
// searched only for text that is plainly one of them.
function searchedTexts(f) {
  const names = namesOf(f);
  const outlines = names.filter((name) => !MANGLED.test(name) || name === f.name).map(outlinesOf);
  const joined = (texts) => texts.join('\n').toLowerCase();
  return {
    bare: joined(outlines.map(({bare}) => bare)),
    whole: joined([...names, f.short_name || '', ...outlines.map(({plain}) => plain)]),
  };
}

// `libc` names libc.so.6. Were any part enough, `route` would match every function of `router`.
function namesBinary(word, f) {
  const name = binaryName(f).toLowerCase(),
    at = name.indexOf(word);
  return at >= 0 && !/[a-z]/.test(name.charAt(at - 1) + name.charAt(at + word.length));
}

// Gives a test of functions, or null for no search. Each word must be in the function's name or
// name its binary, in any case. A lone word names a binary only if none of `functions` has it.
export function searchFor(text, functions) {
  const words = text.split(/\s+/).filter(Boolean);
  if (!words.length) return null;
  const hasArguments = /[<>[,]|\([^)]/.test(text);
  const tests = words.map((typed) => {
    const word = typed.toLowerCase(),
      isWhole = hasArguments || /[()]/.test(word) || MANGLED.test(typed);
    const isInName = (f) => {
      if (!f.searched) f.searched = searchedTexts(f);
      return (isWhole ? f.searched.whole : f.searched.bare).includes(word);
    };
    const mayBeBinary = words.length > 1 || !functions.some(isInName);
    return (f) => isInName(f) || (mayBeBinary && namesBinary(word, f));
  });
  return (f) => tests.every((test) => test(f));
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
