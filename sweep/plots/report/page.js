// Connects the controls to the charts. Every number was computed in Python.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const charts = JSON.parse(byId("charts").textContent);
const slider = byId("lam");
const MARKS = ["", "!", "?", "–", "·"]; // on the map, for each of its flags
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
    along[name] = await embed(byId(name).children[i], `${name}${i}`);
    along[name].signal("labels", along.labels ?? []);
  }
}
const surfaceView = data.surface && (await embed(byId("surface"), "surface"));

const selectOf = (axis) => [...document.querySelectorAll("#pickers select")].find(({ name }) => name === axis);

// The place of the current choices in a row-major array over these pickers.
const flatIndex = (pickers, instead = {}) =>
  pickers.reduce((index, { axis, labels }) => index * labels.length + (instead[axis] ?? selectOf(axis).selectedIndex), 0);
const scene = () => data.scenes[flatIndex(data.pickers)];
const sliderOf = ({ slider }) => data.sliders[slider];
const setting = () => flatIndex(data.pickers.filter(({ isRival }) => !isRival));

function points({ frame: [low, high] }, xs, heights) {
  return heights.map((height, i) => ({ x: xs[i], y: low + (height / 1000) * (high - low) }));
}

function cells(curve) {
  return curve.stops.flatMap((value, stop) => {
    const y = curve.states[stop] ? null : curve.eout[stop];
    const reach = data.errorsInBand * curve.se[stop];
    const [low, high] = y === null ? [null, null] : [y - reach, y + reach];
    const cell = { model: curve.model, stop, value, x: position(sliderOf(curve), value), y, low, high };
    return curve.states[stop].startsWith("not swept") ? [] : [cell];
  });
}

function curvesOfScene() {
  const { curves, slider, stops } = scene();
  return curves.map((curve) => ({ ...curve, slider, stops }));
}

const optima = (curves) =>
  curves
    .filter(({ best }) => best[0] !== null)
    .map((curve) => ({ model: curve.model, x: position(sliderOf(curve), curve.best[0]), y: curve.best[1] }));

// Draws each curve in its own slider's chart of this name. They share a top, which is returned.
async function showCurves(name, curves) {
  const heights = curves.flatMap(cells).map(({ y }) => y).filter((y) => y !== null);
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
    const datasets = { curves: all.filter((cell) => !isAlone(cell)), dots: along.labels ? all : all.filter(isAlone), best: optima(own) };
    along[name].signal("lines", curves.map(({ model }) => model)).signal("named", own.map(({ model }) => model));
    await update(along[name], datasets, [low - margin, top + margin]);
  }
  return top + margin;
}

let chartTop = Infinity;

async function showScene() {
  const { models, panels, focus } = scene();
  byId("strength").hidden = !sliderOf(scene()).axis;
  byId("to-optimum").textContent = `Go to the ${sliderOf(scene()).hasOptimum ? "optimum" : `cube’s ${sliderOf(scene()).symbol}`}`;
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
  if (data.rivals.length) await showCurves("rivals", data.rivals[setting()].curves);
  showTable();
  if (data.surface) await showSurface();
  await showStop();
}

function showTable() {
  const rows = [...document.querySelectorAll("tr[data-setting]")];
  for (const row of rows) {
    row.hidden = !byId("every-row").checked && Number(row.dataset.setting) !== setting();
    const isPicked = ([axis, label]) => selectOf(axis).selectedOptions[0].textContent === label;
    const isCurrent = Number(row.dataset.setting) === setting() && JSON.parse(row.dataset.labels).every(isPicked);
    row.classList.toggle("current", isCurrent);
  }
  const shown = rows.filter(({ hidden }) => !hidden).map(({ textContent }) => textContent);
  byId("table-words").textContent = explained(shown.join(" "));
}

function showSurface() {
  const { axes: [across, up], others, lam, flags, flagged } = data.surface;
  const pickers = data.pickers.filter(({ axis }) => others.includes(axis));
  const start = flatIndex(pickers) * across.labels.length * up.labels.length;
  const all = across.labels.flatMap((x, i) =>
    up.labels.map((y, j) => {
      const place = start + i * up.labels.length + j;
      return { x, y, lam: lam[place], flag: flags[place] };
    }),
  );
  const sound = all.filter(({ flag }) => flag < 2);
  const roots = sound.map(({ lam }) => Math.sqrt(lam));
  const light = Math.min(...roots) + 0.62 * (Math.max(...roots) - Math.min(...roots));
  const roomy = across.labels.length <= 6 && up.labels.length <= 12;
  const texts = all.map((cell) => ({
    ...cell,
    text: (roomy && cell.flag < 3 ? `${text(+cell.lam.toPrecision(3))} ` : "") + MARKS[cell.flag],
    ink: cell.flag < 2 && Math.sqrt(cell.lam) <= light ? "white" : "black",
  }));
  const held = [...pickers.map(({ axis, symbol }) => `${symbol} = ${selectOf(axis).value}`), ...data.surface.held];
  byId("surface-held").textContent = held.length ? `At ${held.join(", ")}.` : "";
  const marks = flagged.flatMap((words, flag) => (flag && all.some((cell) => cell.flag === flag) ? `“${MARKS[flag]}”: ${words}.` : []));
  byId("surface-words").textContent = marks.join(" ");
  return update(surfaceView, { cells: sound, blank: all.filter(({ flag }) => flag >= 2), texts });
}

function made(tag, content = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: content, className });
}

function reading(curve, stop) {
  const [eout, state] = [curve.eout[stop], curve.states[stop]];
  const doubt = eout === null ? "" : state ? ", unreliable" : ` ± ${text(curve.se[stop])}`;
  const above = !state && eout > chartTop ? " (above the chart)" : "";
  const along = sliderOf(curve);
  const best = curve.best[0] === null ? "" : `; least at ${along.symbol} = ${stopText(along, curve.best[0])}`;
  const item = made("li", `${curve.model}: `);
  item.append(made("b", eout === null ? state : text(eout)), doubt, above, best);
  return item;
}

function showWeights({ names, fitted, coefficients, more }, stop) {
  const largest = Math.max(...fitted.flat().map(Math.abs)) || 1;
  const rows = names.map((name, i) => {
    const [row, track, bar] = [made("div", "", "weight"), made("span", "", "track"), made("i")];
    const share = (50 * fitted[stop][i]) / largest;
    Object.assign(bar.style, { left: `${50 + Math.min(share, 0)}%`, width: `${Math.abs(share)}%` });
    track.append(bar);
    row.classList.toggle("zero", !fitted[stop][i]);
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
  const marker = here.filter(({ y }) => y !== null && y <= chartTop);
  const above = here.filter(({ y }) => y > chartTop).map((cell) => ({ ...cell, y: chartTop }));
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
  const choices = data.pickers.filter(({ labels }) => labels.length > 1).map(({ axis }) => [axis, selectOf(axis).value]);
  const strength = budget?.stop === slider.valueAsNumber ? "budget" : (along.labels?.[stop] ?? stop);
  const address = new URLSearchParams(choices);
  if (along.axis) address.set(along.axis, strength);
  history.replaceState(null, "", `#${address}`);
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const { axis, labels, start } of data.pickers) {
    selectOf(axis).selectedIndex = labels.includes(given.get(axis)) ? labels.indexOf(given.get(axis)) : start;
  }
  const { axis, labels } = sliderOf(scene());
  const stop = labels ? labels.indexOf(given.get(axis)) : Number.parseFloat(given.get(axis));
  moveTo(stop >= 0 && stop < Infinity ? nearestStop(stop) : scene().start);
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
  writeAddress();
  draw(showScene);
}

function open() {
  readAddress();
  shownScene = scene();
  draw(showScene);
}

slider.addEventListener("input", () => draw(showStop));
slider.addEventListener("change", writeAddress);
byId("pickers").addEventListener("change", changeScene);
byId("every-row").addEventListener("change", showTable);
byId("to-optimum").addEventListener("click", () => {
  moveTo(scene().optimum);
  writeAddress();
  draw(showStop);
});
addEventListener("hashchange", open);
open();
