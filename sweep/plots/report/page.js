// Connects the controls to the charts. Every number was computed in Python.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const charts = JSON.parse(byId("charts").textContent);
const slider = byId("lam");
const ERRORS_ONLY = 1; // Vega warns of every chart whose data have not come yet.

const capitalized = (words) => words[0].toUpperCase() + words.slice(1);
const explained = (shown) =>
  data.meanings
    .filter(([word]) => shown.includes(word))
    .map(([word, meaning]) => `“${capitalized(word)}” means that ${meaning}.`)
    .join(" ");

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const text = (value) => {
  const rounded = Number(value.toPrecision(4));
  return rounded && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7) ? rounded.toExponential() : String(rounded);
};
// A slider stops at values of λ, or at places among its labels.
const position = (along, stop) => (along.labels ? stop : Math.log10(stop || along.zero));
const stopText = (along, stop) => along.labels?.[stop] ?? text(stop);
const embed = async (element, name) =>
  (await vegaEmbed(element, structuredClone(charts[name]), { actions: false, renderer: "svg", mode: "vega-lite", logLevel: ERRORS_ONLY })).view;

function update(view, datasets, range) {
  for (const [name, rows] of Object.entries(datasets)) view.data(name, rows);
  if (range) view.signal("range", range);
  return view.runAsync();
}

const figures = [];
for (const element of document.querySelectorAll("#panels figure")) {
  const fit = await embed(element.querySelector(".fit-chart"), "fit");
  figures.push({ element, fit, cost: await embed(element.querySelector(".cost-chart"), "cost") });
}
for (const [i, along] of data.sliders.entries()) {
  for (const name of ["eout", "rivals"]) {
    along[name] = await embed(byId(name).children[i], `eout${i}`);
    along[name].signal("labels", along.labels ?? []);
  }
}

const selectOf = (axis) => [...document.querySelectorAll("#pickers select")].find(({ name }) => name === axis);
const picked = (axis) => selectOf(axis).selectedOptions[0].textContent;

// The place of the current choices in a row-major array over these pickers.
const flatIndex = (pickers) =>
  pickers.reduce((index, { axis, labels }) => index * labels.length + selectOf(axis).selectedIndex, 0);
const scene = () => data.scenes[data.sceneNumbers[flatIndex(data.pickers)]];
const sliderOf = ({ slider }) => data.sliders[slider];
const setting = () => flatIndex(data.pickers.filter(({ isRival }) => !isRival));

function points({ frame: [low, high] }, xs, heights) {
  return heights.map((height, i) => ({ x: xs[i], y: low + (height / 1000) * (high - low) }));
}

// A cell that is unreliable has a `height`, but no `y` and no band.
function cells(curve) {
  const { model, colour } = curve;
  return curve.stops.flatMap((value, stop) => {
    const height = curve.eout[stop];
    const y = curve.states[stop] ? null : height;
    const reach = data.errorsInBand * curve.se[stop];
    const [low, high] = y === null ? [null, null] : [y - reach, y + reach];
    const cell = { model, colour, stop, value, x: position(sliderOf(curve), value), height, y, low, high };
    return curve.states[stop].startsWith("not swept") ? [] : [cell];
  });
}

const coloured = (curves) => curves.map((curve, i) => ({ ...curve, colour: data.colours[i % data.colours.length] }));

function curvesOfScene() {
  const { curves, slider, stops } = scene();
  return coloured(curves.map((curve) => ({ ...curve, slider, stops })));
}

const optima = (curves) =>
  curves
    .filter(({ best }) => best[0] !== null)
    .map((curve) => ({ colour: curve.colour, x: position(sliderOf(curve), curve.best[0]), y: curve.best[1] }));

// Draws each curve in its own slider's chart of this name. They share a top, which is returned.
async function showCurves(name, curves) {
  const known = (field) => curves.flatMap(cells).map((cell) => cell[field]).filter((each) => each !== null);
  const bests = optima(curves).map(({ y }) => y);
  const heights = [...bests, ...(known("y").length > bests.length ? known("y") : known("height"))];
  const [low, high] = heights.length ? [Math.min(...heights), Math.max(...heights)] : [0, 1];
  // Show the valleys and the underfitting side, however high the overfitting side climbs.
  const worstBest = Math.max(low, ...curves.map(({ best }) => best[1] ?? low));
  const closeUp = worstBest + Math.max(3 * (worstBest - low), 0.1 * low) || high;
  const top = Math.min(high, name === "eout" ? Math.max(2 * worstBest, heights.at(-1) ?? 1) : closeUp);
  const margin = 0.08 * (top - low) || 0.1 * top || 1;
  for (const [i, along] of data.sliders.entries()) {
    const own = curves.filter(({ slider }) => slider === i);
    byId(name).children[i].classList.toggle("unused", !own.length);
    if (!own.length) continue;
    const [all, isShort] = [own.flatMap(cells), cells(own[0]).length < 3];
    const isAlone = ({ value }) => !along.labels && (value === 0 || isShort);
    const joined = all.filter((cell) => !isAlone(cell));
    const doubted = joined.map((cell) => ({ ...cell, y: cell.height }));
    const datasets = { curves: joined, doubted, dots: along.labels ? all : all.filter(isAlone), best: optima(own) };
    await update(along[name], datasets, [low - margin, top + margin]);
  }
  return top + margin;
}

let chartTop = Infinity;

async function showScene() {
  const { models, panels, focus } = scene();
  byId("strength").hidden = !sliderOf(scene()).axis;
  byId("to-optimum").textContent = `Go to the ${sliderOf(scene()).hasOptimum ? "optimum" : `cube’s ${sliderOf(scene()).symbol}`}`;
  for (const { axis, labels, isIdle } of data.pickers) {
    selectOf(axis).disabled = labels.length === 1 || isIdle[selectOf("regularizer").selectedIndex];
  }
  byId("answer").textContent = data.answers[setting()];
  byId("no-code").hidden = panels.length > 0;
  byId("panels").style.display = panels.length ? "" : "none";
  byId("fits").classList.toggle("alone", panels.length === 1);
  byId("weights").hidden = !panels.some(({ weights }) => weights);
  const dearest = Math.max(...panels.flatMap((p) => p.ein.map((ein, i) => ein + p.penalty[i])));
  for (const [i, panel] of panels.entries()) {
    const datasets = {
      points: points(panel, panel.points.x, panel.points.y),
      heldOut: points(panel, panel.heldOut.x, panel.heldOut.y),
      target: points(panel, panel.target.x, panel.target.y),
    };
    figures[i].element.querySelector("h3 span").textContent = capitalized(models[i].name);
    figures[i].element.classList.toggle("focus", models[i].name === focus);
    await update(figures[i].fit, datasets, panel.frame);
    await update(figures[i].cost, {}, [0, dearest || 1]);
  }
  chartTop = await showCurves("eout", curvesOfScene());
  if (data.rivals.length) {
    const rivals = coloured(data.rivals[setting()].curves);
    byId("rivals-key").replaceChildren(...rivals.map((curve) => keyed("span", curve)));
    await showCurves("rivals", rivals);
  }
  showTables();
  await showStop();
}

function showTables() {
  const isPicked = ([axis, label]) => picked(axis) === label;
  for (const section of document.querySelectorAll(".results")) {
    const headings = [...section.querySelectorAll("th")].map(({ textContent }) => textContent);
    const rows = [...section.querySelectorAll("tbody tr")];
    for (const row of rows) {
      const isOfSetting = Number(row.dataset.setting) === setting();
      row.hidden = !byId("every-row").checked && !isOfSetting;
      row.classList.toggle("current", isOfSetting && JSON.parse(row.dataset.labels).every(isPicked));
      if (!row.hidden) headings.forEach((heading, i) => (row.cells[i].dataset.heading = heading));
    }
    const notes = rows.filter(({ hidden }) => !hidden).map((row) => row.lastChild.textContent);
    section.querySelector(".table-words").textContent = explained(notes.join(" "));
  }
}

function made(tag, content = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: content, className });
}

function keyed(tag, { model, colour }) {
  const [element, line] = [made(tag), made("i", "", "line")];
  line.style.background = colour;
  element.append(line, model);
  return element;
}

function reading(curve, stop) {
  const [eout, state] = [curve.eout[stop], curve.states[stop]];
  const doubt = eout !== null && state ? ", unreliable" : "";
  const above = eout > chartTop ? " (above the chart)" : "";
  const along = sliderOf(curve);
  const best = curve.best[0] === null ? "" : `; least at ${along.symbol} = ${stopText(along, curve.best[0])}`;
  const item = keyed("li", curve);
  item.append(": ", made("b", eout === null ? state : curve.texts[stop]), doubt, above, best);
  return item;
}

function showWeights({ names, bars, coefficients, more }, stop) {
  const largest = Math.max(...[...bars[scene().start], ...bars[stop]].map(Math.abs)) || 1;
  const rows = names.map((name, i) => {
    const [row, track, bar] = [made("div", "", "weight"), made("span", "", "track"), made("i")];
    const share = (50 * bars[stop][i]) / largest;
    Object.assign(bar.style, { left: `${50 + Math.min(share, 0)}%`, width: `${Math.abs(share)}%` });
    track.append(bar);
    row.classList.toggle("zero", !coefficients[stop][i]);
    row.append(made("span", name), track, made("b", text(coefficients[stop][i] ?? 0)));
    return row;
  });
  byId("weight-rows").replaceChildren(...rows);
  byId("weights-model").textContent = `${selectOf("regularizer").value} at ${scene().focus}`;
  byId("weights-note").textContent = more ? ` ${more} smaller terms are not shown.` : "";
}

async function showStop() {
  const place = slider.valueAsNumber;
  const { panels, budget, stops } = scene();
  const [along, curves] = [sliderOf(scene()), curvesOfScene()];
  const isBudget = budget?.stop === place;
  const [name, value] = isBudget ? ["budget", text(budget.value)] : [along.symbol, stopText(along, stops[place])];
  byId("lam-name").textContent = name;
  byId("lam-value").textContent = value;
  slider.setAttribute("aria-valuetext", `${name} = ${value}`);
  const noError = made("li", "No λ amounts to this budget, so the search gives no error for it.");
  byId("readings").replaceChildren(...(isBudget ? [noError] : curves.map((curve) => reading(curve, place))));
  byId("reading-words").textContent = explained(byId("readings").textContent);
  for (const { weights } of panels) if (weights) showWeights(weights, place);
  for (const [i, panel] of panels.entries()) {
    const { element, fit, cost } = figures[i];
    const [ein, penalty] = [panel.ein[place], panel.penalty[place]];
    element.querySelector(".ein").textContent = text(ein);
    element.querySelector(".penalty").textContent = text(penalty ?? 0);
    element.querySelector(".of-a-penalty").hidden = penalty === null;
    await update(fit, { fit: points(panel, panel.along, panel.fits[place]) });
    await update(cost, {
      cost: [
        { start: 0, end: ein, colour: colour("--training") },
        { start: ein, end: ein + penalty, colour: colour("--complexity") },
      ],
    });
  }
  const here = isBudget ? [] : curves.flatMap(cells).filter(({ stop }) => stop === place);
  const marker = here.filter(({ height }) => height !== null && height <= chartTop).map((cell) => ({ ...cell, y: cell.height }));
  const above = here.filter(({ height }) => height > chartTop).map((cell) => ({ ...cell, y: chartTop }));
  await update(along.eout, { marker, above, rule: isBudget ? [] : [{ x: position(along, stops[place]) }] });
}

function moveTo(stop) {
  slider.max = scene().stops.length - 1;
  slider.value = stop;
}

function nearestStop(wanted) {
  const along = sliderOf(scene());
  const distances = scene().stops.map((value) => Math.abs(position(along, value) - position(along, wanted)));
  return distances.lastIndexOf(Math.min(...distances));
}

function writeAddress() {
  const { stops, budget } = scene();
  const [along, stop] = [sliderOf(scene()), stops[slider.valueAsNumber]];
  const choices = data.pickers.filter(({ labels }) => labels.length > 1).map(({ axis }) => [axis, picked(axis)]);
  const strength = budget?.stop === slider.valueAsNumber ? "budget" : (along.labels?.[stop] ?? stop);
  const address = new URLSearchParams(choices);
  if (along.axis) address.set(along.axis, strength);
  history.replaceState(null, "", `#${address}`);
}

function sayNotFound(wanted) {
  const message = byId("not-found");
  message.hidden = !wanted.length;
  message.textContent = `This page has no ${wanted.map(([axis, label]) => `${axis} = ${label}`).join(" and no ")}, so it shows another view.`;
  if (wanted.length) message.scrollIntoView({ block: "nearest" });
}

// Sets the pickers and the slider to these labels, or else to their start. Says which are missing.
function goTo(given) {
  const missing = new Map(given);
  for (const { axis, labels, start } of data.pickers) {
    const place = labels.indexOf(given.get(axis));
    selectOf(axis).selectedIndex = place < 0 ? start : place;
    if (place >= 0) missing.delete(axis);
  }
  const { stops, start, budget } = scene();
  const { axis, labels } = sliderOf(scene());
  const wanted = labels ? labels.indexOf(given.get(axis)) : Number.parseFloat(given.get(axis));
  const stop = wanted >= 0 && wanted < Infinity ? nearestStop(wanted) : start;
  if (Math.abs(stops[stop] - wanted) <= 1e-3 * stops[stop] || (budget && given.get(axis) === "budget")) missing.delete(axis);
  moveTo(stop);
  sayNotFound([...missing]);
  shownScene = scene();
  draw(showScene);
}

// The chosen model of a table, or the best rival in the current setting.
function goToLeader() {
  const leader = data.isOfAFit ? {} : data.leaders[setting()];
  const labels = data.pickers.flatMap(({ axis, isRival }) => {
    const label = isRival ? leader[axis] : picked(axis);
    return label === undefined ? [] : [[axis, label]];
  });
  goTo(new Map(labels));
  writeAddress();
}

// Vega must finish one update before the next begins.
let drawing = Promise.resolve();
let pending = 0;
function draw(show) {
  pending += 1;
  document.body.setAttribute("aria-busy", "true");
  drawing = drawing.then(show).finally(() => {
    pending -= 1;
    document.body.setAttribute("aria-busy", String(pending > 0));
  });
}

let shownScene;
function changeScene() {
  // A slider at the optimum follows it to the new one. Elsewhere it stays, if its axis does.
  const { start, optimum, stops } = shownScene;
  const stop = slider.valueAsNumber;
  const stays = stop !== start && stop !== optimum && shownScene.slider === scene().slider;
  moveTo(stays ? nearestStop(stops[stop]) : scene().start);
  shownScene = scene();
  sayNotFound([]);
  writeAddress();
  draw(showScene);
}

const open = () => goTo(new Map(new URLSearchParams(location.hash.slice(1))));

slider.addEventListener("input", () => draw(showStop));
slider.addEventListener("change", writeAddress);
byId("pickers").addEventListener("change", changeScene);
byId("every-row").addEventListener("change", showTables);
byId("to-leader").addEventListener("click", goToLeader);
byId("to-leader").hidden = !data.isOfAFit && !data.pickers.some(({ isRival, labels }) => isRival && labels.length > 1);
byId("to-optimum").addEventListener("click", () => {
  moveTo(scene().optimum);
  writeAddress();
  draw(showStop);
});
addEventListener("hashchange", open);
open();
