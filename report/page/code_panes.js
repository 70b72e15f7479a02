// Source beside disassembly. Choosing a row in one shows its counterpart in the other.
import {addressWith, amendAddress} from './address.js';
import {callsByAddress, codeOf} from './code.js';
import {make, note, withFlags} from './dom.js';
import {Listing} from './listing.js';
import {functionLink} from './names.js';
import {sum} from './profile.js';
import {howToAddCode} from './trust.js';
import {fileName, percent} from './wording.js';

const MOST_TARGETS = 3;

function whyNoCode(f) {
  if (f.is_inlined) {
    const why =
      f.code === null
        ? ['Its source was left out, to bound the size of this page. ', ...howToAddCode()]
        : withFlags(codeOf(f).problem + '.');
    return ['It was always inlined, so its code is in its callers. ', ...why];
  }
  if (f.is_frame && f.binary)
    return ['Its symbol has no size, or shares its code with another function.'];
  if (f.is_frame)
    return [
      "It stands for frames that are not known, or for a binary's code that has no symbol or was not found.",
    ];
  if (!f.address) {
    const problem = f.binary.problem && `${f.binary.name} ${f.binary.problem}.`;
    return ['This stands for all the code of its binary that no symbol covers. ', problem];
  }
  if (f.code !== null) return [`${f.binary.name} ${f.binary.problem || 'has no code there'}.`];
  return ['Its code was left out, to bound the size of this page. ', ...howToAddCode(f)];
}

function targets(sites) {
  const all = sum(sites, 'count');
  const shown = sites
    .slice(0, MOST_TARGETS)
    .flatMap((site, i) => [
      i ? ', ' : '  → ',
      functionLink(site.callee),
      sites.length > 1 && ' ' + percent(site.count, all),
    ]);
  return [...shown, sites.length > MOST_TARGETS && `, and ${sites.length - MOST_TARGETS} more`];
}

function origin(row, before) {
  if (before && before.line === row.line && before.inlined === row.inlined) return null;
  const parts = [row.line && `line ${row.line}`, row.inlined].filter(Boolean);
  return parts.length > 0 && make('i', {}, `  ; ${parts.join(', ')}`);
}

function remarksOn(f, code, lacksSource) {
  return [
    f.is_inlined &&
      note(
        'It was always inlined. Counts are sums over its copies, whose instructions are in its callers.',
      ),
    lacksSource && note(make('b', {}, 'No source: '), withFlags(code.problem + '.')),
    code.caution && note(make('b.bad', {}, 'Caution: '), withFlags(code.caution + '.')),
  ];
}

// `shows` names the panes. The address has the chosen row, under `prefix` and `at` or `line`. In a
// comparison, `other` ties the rows to those of the other side, as paired_code.js says.
export function codePanes(f, values, {shows, prefix = '', other = {}}) {
  const code = codeOf(f);
  if (!code || !(code.instructions.length || code.source.length)) {
    return {content: note(whyNoCode(f)), settle() {}, choose() {}, scrollToRow() {}};
  }
  const calls = callsByAddress(f),
    AT = prefix + 'at',
    LINE = prefix + 'line';
  const instructionAt = (address) => code.instructions.find((row) => row.address === address);
  const busiestOf = (line) =>
    code.instructions
      .filter((row) => row.line === line)
      .reduce((a, b) => (!a || b.count > a.count ? b : a), null);

  function show(instruction, line = instruction.line) {
    if (disassembly) disassembly.select(instruction);
    if (source) source.select(code.source.find((row) => row.line === line));
  }
  // A row is an instruction or a line of source.
  const showRow = (row) => (row.address ? show(row) : show(busiestOf(row.line), row.line));
  function choose(row) {
    amendAddress({[AT]: row && row.address, [LINE]: row && !row.address && row.line});
    if (row) showRow(row);
    else show(null, null);
  }
  function onSelect(row) {
    choose(row);
    if (other.follow) other.follow(row);
  }
  function jumpLink(row) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || !instructionAt(row.to)) return;
      event.preventDefault();
      onSelect(instructionAt(row.to));
    };
    return make('a.jump', {href: addressWith({[AT]: row.to, [LINE]: null}), onclick}, row.text);
  }

  const source =
    shows.includes('source') &&
    code.source.length > 0 &&
    new Listing(code.source, {
      title: fileName(code.file),
      placeTitle: 'Line',
      placeOf: (row) => row.line,
      textOf: (row) => row.text,
      onSelect,
      onScroll: other.followScroll,
      changeOf: other.changeOfLine,
      waysOf: other.waysOfLine,
    });
  const disassembly =
    (shows.includes('disassembly') || !source) &&
    new Listing(code.instructions, {
      title: 'Disassembly',
      placeTitle: 'Address',
      placeOf: (row) => row.address,
      textOf: (row, before) => [
        row.to && !calls.has(row.address) ? jumpLink(row) : row.text,
        ...targets(calls.get(row.address) || []),
        origin(row, before),
      ],
      onSelect,
      onScroll: other.followScroll,
      changeOf: other.changeOfInstruction,
    });
  const panes = make('div.panes', {}, source && source.node, disassembly && disassembly.node);
  return {
    content: [...remarksOn(f, code, shows.includes('source') && !source), panes],
    choose,
    scrollToRow(row) {
      if (source) source.scrollToRow(code.source.find(({line}) => line === row.line));
      if (disassembly) disassembly.scrollToRow(row.address ? row : busiestOf(row.line));
    },
    settle() {
      const line = Number(values[LINE]),
        asked = instructionAt(values[AT]) || (line && {line});
      showRow(asked || other.firstRow || (disassembly || source).hottest);
      if (asked) panes.scrollIntoView({block: 'nearest'});
    },
  };
}
