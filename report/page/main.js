// Shows the view that the address names. A view takes the data and the address's values. It gives
// its `content`, and perhaps a `title` and a `settle` to call once that is in the page.
import {followAddress} from './address.js';
import {callsView} from './calls_view.js';
import {filesView} from './files_view.js';
import {flameView} from './flame_view.js';
import {functionView} from './function_view.js';
import {functionsView} from './functions_view.js';
import {header, titleOf, titleOfBoth} from './header.js';
import {latencyView, slowestView} from './latency_view.js';
import {movedFunctionView} from './moved_function_view.js';
import {branchesView, movedView} from './moved_view.js';
import {overviewView} from './overview_view.js';
import {linkComparison, linkProfile} from './profile.js';
import {onBothSides, warningsOf} from './trust.js';

function reportSite(profile) {
  return {
    subject: profile,
    title: titleOf(profile),
    warnings: warningsOf(profile),
    tabs: {
      overview: 'Overview',
      functions: 'Functions',
      flame: 'Flame graph',
      calls: 'Indirect calls',
      ...(!profile.is_estimate && {latency: 'Latency'}),
      ...(profile.coverage && {files: 'Files'}),
    },
    views: {
      overview: overviewView,
      functions: functionsView,
      flame: flameView,
      calls: callsView,
      function: functionView,
      latency: latencyView,
      ...(profile.latency && {slowest: slowestView}),
      ...(profile.coverage && {files: filesView}),
    },
  };
}

function diffSite(comparison) {
  const {sides} = comparison;
  return {
    subject: comparison,
    title: titleOfBoth(sides),
    warnings: [...comparison.gaps.map((gap) => [gap + '.', '']), ...onBothSides(sides, warningsOf)],
    tabs: {functions: 'Functions', branches: 'Branches'},
    views: {functions: movedView, branches: branchesView, function: movedFunctionView},
  };
}

const data = JSON.parse(document.getElementById('data').textContent);
const profiles = data.profiles.map(linkProfile);
const site = data.comparison
  ? diffSite(linkComparison(data.comparison, profiles))
  : reportSite(profiles[0]);
const main = document.querySelector('main');
let isFirst = true;

followAddress(({view, values}) => {
  const id = Object.hasOwn(site.views, view) ? view : Object.keys(site.tabs)[0];
  const {title, content, settle} = site.views[id](site.subject, values);
  document.title = [title, site.title, 'etmprof'].filter(Boolean).join(' · ');
  document.querySelector('header').replaceChildren(...header(site, id));
  main.replaceChildren(...content.filter(Boolean));
  if (!isFirst) main.focus({preventScroll: true});
  isFirst = false;
  if (settle) settle();
});

addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target.matches('input') || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const focusSearch = () => main.querySelectorAll('input').forEach((box) => box.focus());
  if (main.querySelector('input')) return focusSearch();
  addEventListener('hashchange', focusSearch, {once: true});
  location.hash = '#/functions';
});
