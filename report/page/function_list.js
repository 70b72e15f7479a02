// A table of functions to search and sort. Only its first rows are in the page, so it is as quick
// with 100,000 functions as with ten.
import {amendAddress} from './address.js';
import {focusLinkIn, headings, make, note, tableOf, tableRow} from './dom.js';
import {searchBox, searchFor} from './search.js';
import {functionCount} from './wording.js';

const FIRST_ROWS = 100,
  MORE_ROWS = 500;

// Columns also have an `id`, and a `key` to sort by, which is null for a blank cell. `values` are the address's.
export function functionList(title, functions, columns, usualColumn, values) {
  // Text starts from A, and numbers from the largest.
  const startsUp = (column) => Boolean(column.kind);
  const columnOf = (id) => columns.find((column) => column.id === id);
  let sortedBy = columnOf(values.sort) || columnOf(usualColumn);
  let isUp = values.order ? values.order === 'up' : startsUp(sortedBy);
  let sorted, matches;

  const body = make('tbody');
  const count = make('small', {role: 'status'});
  const none = note('No function matches.');
  const search = searchBox(values.q, (q) => restart({q}));
  const more = make('button.more', {onclick: showMore}, 'Show more');
  const head = headings(columns, (column) =>
    make('button', {onclick: () => sortBy(column)}, column.title),
  );

  function sort() {
    const sign = isUp ? 1 : -1,
      keyed = functions.map((f) => [sortedBy.key(f), f]);
    const order = ([a], [b]) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
    sorted = keyed.sort(order).map(([, f]) => f);
    columns.forEach((column, i) => {
      head.rows[0].cells[i].ariaSort =
        column !== sortedBy ? null : isUp ? 'ascending' : 'descending';
    });
  }

  function addRows(rows) {
    const first = body.rows.length;
    for (const f of matches.slice(first, first + rows)) body.append(tableRow(columns, f));
    more.hidden = body.rows.length === matches.length;
    return body.rows[first];
  }

  function fill(rows) {
    const isWanted = searchFor(search.value, functions);
    matches = isWanted ? sorted.filter(isWanted) : sorted;
    count.textContent = (isWanted ? 'Found: ' : '') + functionCount(matches);
    none.hidden = matches.length > 0;
    body.replaceChildren();
    addRows(rows);
  }

  function restart(changes) {
    amendAddress({...changes, rows: null});
    fill(FIRST_ROWS);
    scrollTo(0, 0);
  }

  function sortBy(column) {
    isUp = column === sortedBy ? !isUp : startsUp(column);
    sortedBy = column;
    sort();
    restart({sort: column.id, order: isUp ? 'up' : 'down'});
  }

  function showMore() {
    focusLinkIn(addRows(MORE_ROWS));
    amendAddress({rows: body.rows.length});
  }

  search.onkeydown = (event) => {
    if (!['Enter', 'ArrowDown'].includes(event.key) || event.isComposing || !matches.length) return;
    event.preventDefault();
    body.querySelector('a').focus();
  };
  sort();
  fill(Math.max(FIRST_ROWS, Number(values.rows) || 0));
  return make(
    'section.list',
    {ariaLabel: title},
    make('h2', {}, make('span', {}, title), count, search),
    tableOf(columns, head, body),
    none,
    more,
  );
}
