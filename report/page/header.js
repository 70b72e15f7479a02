// What is above every view: the title, the tabs and the warnings.
import {addressOf} from './address.js';
import {make} from './dom.js';
import {remarkList} from './trust.js';
import {fileName, grouped, quantity} from './wording.js';

const MOST_WARNINGS = 8;

export function titleOf({inputs}, nameOf = fileName) {
  const first = inputs[0] === '-' ? 'standard input' : nameOf(inputs[0]);
  return inputs.length > 1 ? `${first} and ${grouped(inputs.length - 1)} more` : first;
}

// Recordings often have one name, such as perf.data, and differ only in their folders.
export function titleOfBoth(sides) {
  const isAlike = titleOf(sides[0]) === titleOf(sides[1]);
  return sides.map((side) => titleOf(side, isAlike ? String : fileName)).join(' → ');
}

function warningBox(warnings, isOpen) {
  const rest = warnings.slice(MOST_WARNINGS);
  const summary = (text) => make('summary', {}, text);
  return make(
    'details.warnings',
    {open: isOpen},
    summary(quantity(warnings.length, 'warning')),
    remarkList(warnings.slice(0, MOST_WARNINGS)),
    rest.length > 0 && make('details', {}, summary(`${rest.length} more`), remarkList(rest)),
  );
}

// `tabs` are titles by view. The first view, where a reader starts, spells the warnings out.
export function header({title, tabs, warnings}, view) {
  const tab = ([id, text]) =>
    make('a', {href: addressOf(id), ariaCurrent: id === view ? 'page' : null}, text);
  return [
    make('h1', {}, make('b', {}, 'etmprof'), ' ', title),
    make('nav', {}, Object.entries(tabs).map(tab)),
    ...(warnings.length ? [warningBox(warnings, view === Object.keys(tabs)[0])] : []),
  ];
}
