// Coverage by source file, with the functions that never ran.
import {bar, card, make, note, table, withFlags} from './dom.js';
import {grouped, quantity} from './wording.js';

function fileCell({path, never_ran}) {
  if (!never_ran.length) return path;
  const item = ({name, line}) => make('li', {}, name, ' ', make('small', {}, `line ${line}`));
  const summary = make(
    'summary',
    {},
    path,
    ' ',
    make('small', {}, `${quantity(never_ran.length, 'function')} never ran`),
  );
  return make('details', {}, summary, make('ul.remarks', {}, never_ran.map(item)));
}

export function filesView({coverage}) {
  const outOf = (part, whole) => `${grouped(part)} of ${grouped(whole)}`;
  const columns = [
    {title: 'File', kind: 'name', cell: fileCell},
    {title: 'Functions run', cell: (file) => outOf(file.functions_run, file.functions)},
    {title: 'Lines run', cell: (file) => outOf(file.lines_run, file.lines)},
    {title: 'Share', cell: (file) => bar(file.lines_run, file.lines)},
  ];
  const notes = coverage.notes.map((text) => note(withFlags(text)));
  const about = 'Those with the most lines that never ran come first.';
  return {
    title: 'Files',
    content: [card('Files', about, ...notes, table(columns, coverage.files))],
  };
}
