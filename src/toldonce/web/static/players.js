// The two things that play: the memory's growth, and a chain's steps.

import { dateOf } from "./data.js";

const GROWTH_SECONDS = 10;
const STEP_SECONDS = 3.5;
const BARS = 90;

const element = (id) => document.getElementById(id);

export class TimeSlider {
  #slider = element("day");
  #button = element("grow");
  #frame = null;

  constructor(data, onChange) {
    Object.assign(this, { data, onChange });
    // It starts a day early, so that growth begins with an empty map.
    Object.assign(this.#slider, { min: data.firstDay - 1, max: data.today, value: data.today });
    this.#slider.addEventListener("input", () => {
      this.stop();
      this.#changed();
    });
    this.#button.addEventListener("click", () => (this.#frame ? this.stop() : this.#play()));
    document.addEventListener("themechange", () => this.#drawHistogram());
    this.#label();
    this.#drawHistogram();
  }

  get day() {
    return Number(this.#slider.value);
  }

  get isToday() {
    return this.day === this.data.today;
  }

  #play() {
    const [first, last] = [Number(this.#slider.min), this.data.today];
    const [from, started] = [this.isToday ? first : this.day, performance.now()];
    const daysASecond = Math.max((last - first) / GROWTH_SECONDS, 1);
    const advance = () => {
      this.#frame = requestAnimationFrame(advance);
      this.#goTo(from + Math.floor(((performance.now() - started) / 1000) * daysASecond));
      if (this.isToday) this.stop();
    };
    this.#button.ariaPressed = true;
    advance();
  }

  stop() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    this.#button.ariaPressed = false;
  }

  #goTo(day) {
    if (day === this.day) return;
    this.#slider.value = day;
    this.#changed();
  }

  #changed() {
    this.#label();
    this.onChange();
  }

  #label() {
    const date = dateOf(this.day).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
    element("date").value = this.#slider.ariaValueText = this.isToday ? "Today" : date;
  }

  #drawHistogram() {
    const canvas = Object.assign(element("growth"), { width: BARS * 12, height: 48 });
    const [first, counts] = [Number(this.#slider.min), new Array(BARS).fill(0)];
    for (const { createdDay } of this.data.stars)
      counts[Math.round(((createdDay - first) / (this.data.today - first)) * (BARS - 1))]++;
    const context = Object.assign(canvas.getContext("2d"), { fillStyle: getComputedStyle(canvas).color });
    counts.forEach((count, bar) => context.fillRect(bar * 12, 44, 8, -44 * Math.sqrt(count / Math.max(...counts))));
  }
}

export class ChainPlayer {
  #timer = null;
  #position = 0;
  steps = [];

  /** `onStep` is given the ids of the steps so far. */
  constructor(onStep) {
    this.onStep = onStep;
    element("step-back").addEventListener("click", () => this.move(-1));
    element("step-on").addEventListener("click", () => this.move(1));
    element("step-play").addEventListener("click", () => this.#show(this.#isAtEnd ? 0 : this.#position, !this.#timer));
  }

  get #isAtEnd() {
    return this.#position === this.steps.length - 1;
  }

  play(name, steps) {
    Object.assign(this, { name, steps });
    element("player").hidden = false;
    this.#show(0, true);
  }

  move(by) {
    this.#show(Math.min(Math.max(this.#position + by, 0), this.steps.length - 1), false);
  }

  stop() {
    clearTimeout(this.#timer);
    this.steps = [];
    element("player").hidden = true;
  }

  #show(position, keepPlaying) {
    clearTimeout(this.#timer);
    this.#position = position;
    this.#timer =
      keepPlaying && !this.#isAtEnd ? setTimeout(() => this.#show(position + 1, true), STEP_SECONDS * 1000) : null;
    element("step-play").textContent = this.#timer ? "Pause" : this.#isAtEnd ? "Again" : "Play";
    element("step").textContent = `Step ${position + 1} of ${this.steps.length} in ${this.name}`;
    this.onStep(this.steps.slice(0, position + 1));
  }
}
