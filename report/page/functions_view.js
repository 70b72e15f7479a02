// Every function that ran.
import {addressOf} from './address.js';
import {bar, make, note} from './dom.js';
import {functionList} from './function_list.js';
import {binaryName, functionLink} from './names.js';
import {knowsCoverage} from './trust.js';
import {grouped, percent, size} from './wording.js';

const hasCoverage = (f) => f.code_bytes > 0 && knowsCoverage(f.binary);

function functionColumns(profile) {
  const counted = (key) => ({
    key: (f) => f[key] || null,
    cell: (f) => (f[key] ? grouped(f[key]) : ''),
  });
  return [
    {
      id: 'name',
      title: 'Function',
      kind: 'name',
      key: (f) => f.name,
      cell: (f) => [functionLink(f), f.is_inlined && make('small', {}, ' inlined')],
    },
    {
      id: 'binary',
      title: 'Binary',
      kind: 'text',
      key: (f) => binaryName(f) || null,
      cell: binaryName,
    },
    {
      id: 'size',
      title: 'Size',
      key: (f) => f.code_bytes || null,
      cell: (f) => (f.code_bytes ? size(f.code_bytes) : ''),
    },
    profile.binaries.some(knowsCoverage) && {
      id: 'covered',
      title: 'Covered',
      key: (f) => (hasCoverage(f) ? f.covered_bytes / f.code_bytes : null),
      cell: (f) => hasCoverage(f) && percent(f.covered_bytes, f.code_bytes),
    },
    {id: 'calls', title: 'Calls', ...counted('calls')},
    {id: 'instructions', title: 'Instructions', ...counted('instructions')},
    {
      id: 'share',
      title: 'Share',
      key: (f) => (f.is_frame ? null : f.instructions),
      cell: (f) => !f.is_frame && bar(f.instructions, profile.instructions),
    },
    profile.stacks && {
      id: 'inclusive',
      title: 'With callees',
      key: (f) => f.inclusive || null,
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
