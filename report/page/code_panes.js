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
  if (f.is_frame && f.binary) return ['It was always inlined, so its code is in its callers.'];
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

// `shows` names the panes. The address has the chosen row, under `prefix` and `at` or `line`.
export function codePanes(f, values, shows = ['source', 'disassembly'], prefix = '') {
  const code = codeOf(f);
  if (!code || !code.instructions.length) return {content: note(whyNoCode(f)), settle() {}};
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
  function chooseInstruction(row) {
    amendAddress({[AT]: row.address, [LINE]: null});
    show(row);
  }
  function chooseLine({line}) {
    amendAddress({[AT]: null, [LINE]: line});
    show(busiestOf(line), line);
  }
  function jumpLink(row) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || !instructionAt(row.to)) return;
      event.preventDefault();
      chooseInstruction(instructionAt(row.to));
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
      onSelect: chooseLine,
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
      onSelect: chooseInstruction,
    });
  const panes = make('div.panes', {}, source && source.node, disassembly && disassembly.node);
  const lacksSource = shows.includes('source') && !source;
  return {
    content: [
      lacksSource && note(make('b', {}, 'No source: '), withFlags(code.problem + '.')),
      panes,
    ],
    settle() {
      const asked = instructionAt(values[AT]),
        line = Number(values[LINE]);
      if (asked) {
        show(asked);
      } else if (line) {
        show(busiestOf(line), line);
      } else if (disassembly) {
        show(disassembly.hottest);
      } else {
        source.select(source.hottest);
      }
      if (asked || line) panes.scrollIntoView({block: 'nearest'});
    },
  };
}
