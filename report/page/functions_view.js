// Every function that ran.
import {addressOf} from './address.js';
import {bar, make, note} from './dom.js';
import {functionList} from './function_list.js';
import {functionLink} from './names.js';
import {grouped, percent, size} from './wording.js';

function functionColumns(profile) {
  const counted = (key) => ({
    key: (f) => f[key] || 0,
    cell: (f) => (f[key] ? grouped(f[key]) : ''),
  });
  const binaryName = (f) => (f.binary ? f.binary.name : '');
  return [
    {
      id: 'name',
      title: 'Function',
      kind: 'name',
      key: (f) => f.name,
      cell: (f) => [functionLink(f), f.is_frame && f.binary && make('small', {}, ' inlined')],
    },
    {id: 'binary', title: 'Binary', kind: 'text', key: binaryName, cell: binaryName},
    {
      id: 'size',
      title: 'Size',
      kind: 'minor',
      key: (f) => f.code_bytes || 0,
      cell: (f) => (f.code_bytes ? size(f.code_bytes) : ''),
    },
    {
      id: 'covered',
      title: 'Covered',
      kind: 'minor',
      key: (f) => f.covered_bytes / f.code_bytes || 0,
      cell: (f) => percent(f.covered_bytes, f.code_bytes || 0),
    },
    {id: 'calls', title: 'Calls', kind: 'minor', ...counted('calls')},
    {id: 'instructions', title: 'Instructions', kind: 'minor', ...counted('instructions')},
    {
      id: 'share',
      title: 'Share',
      key: (f) => f.instructions,
      cell: (f) => !f.is_frame && bar(f.instructions, profile.instructions),
    },
    profile.stacks && {
      id: 'inclusive',
      title: 'With callees',
      key: (f) => f.inclusive || 0,
      cell: (f) => f.inclusive > 0 && bar(f.inclusive, profile.stacks.instructions),
    },
  ].filter(Boolean);
}

export function functionsView(profile, values) {
  const functions = profile.functions.filter(
    (f) => !values.binary || (f.binary && f.binary.name === values.binary),
  );
  const all = values.binary && note(make('a', {href: addressOf('functions')}, 'Show every binary'));
  const title = values.binary ? `Functions of ${values.binary}` : 'Functions';
  const list = functions.length
    ? functionList(title, functions, functionColumns(profile), 'share', values)
    : note('No function is known to have run. The overview says why.');
  return {title, content: [all, list]};
}
