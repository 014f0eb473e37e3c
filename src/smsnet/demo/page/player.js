// Plays one source through the networks. A clip waits for them, so every frame played has its joints.

export class Player {
  /** The index of the frame shown, or being sought. */
  position = 0;
  playing = false;
  /** Whether it is playing or seeking. */
  busy = false;
  #run = new AbortController();
  #queue = Promise.resolve();
  #lastId = 0;
  /** For the last frame of each unbroken stretch that was done, whom to look for in the next. */
  #following = new Map();

  /** `estimate(frame, following, lastId)` asks the networks. `listener` has show(frame, record), changed(), failed(). */
  constructor(source, recording, estimate, listener) {
    Object.assign(this, { source, recording, estimate, listener });
  }

  get atEnd() {
    return this.position + 1 === this.source.times?.length;
  }

  play() {
    this.#start(this.atEnd ? 0 : this.position, true);
  }

  pause() {
    this.#run.abort();
    this.playing = this.busy = false;
    if (this.source.live) this.source.close();
    this.listener.changed();
  }

  seek(index) {
    this.#start(index, this.playing);
  }

  #start(from, playing) {
    this.#run.abort();
    const { signal } = (this.#run = new AbortController());
    Object.assign(this, { position: from, playing, busy: true });
    this.listener.changed();
    // One run at a time: while the slider is dragged, only its newest place is decoded.
    this.#queue = this.#queue.then(async () => {
      if (signal.aborted) return;
      await this.#show(from, signal).catch((error) => signal.aborted || this.listener.failed(error));
      if (!signal.aborted) this.pause();
    });
  }

  async #show(from, signal) {
    let [due, lastTime] = [0, null];
    for await (const frame of this.source.frames(from, signal)) {
      const [isNew, following] = [!this.#isDone(frame.index), this.#following.get(frame.index - 1)];
      const found = isNew && !signal.aborted && (await this.estimate(frame, following, this.#lastId));
      due = Math.max(due + 1000 * (frame.time - (lastTime ?? frame.time)), performance.now());
      lastTime = frame.time;
      if (this.source.times) due = await showTime(due, signal);
      if (signal.aborted) return;
      if (isNew) this.#keep(frame, found);
      this.position = frame.index;
      this.listener.show(frame, this.recording.get(frame.index));
      if (!this.playing) return;
    }
  }

  /** Frames done after a jump are done again when play reaches them from before it, so that people keep their ids. */
  #isDone(index) {
    return this.recording.has(index) && !this.#following.has(index - 1);
  }

  #keep(frame, found) {
    const { index } = frame;
    this.#lastId = Math.max(this.#lastId, ...found.people.map(({ id }) => id));
    this.#following.delete(index - 1);
    this.#following.set(index, found.following);
    this.recording.put(frame, found.model, found.people);
  }
}

/** Holds a clip to its own rate, unless nobody is watching: a hidden tab's timers run once a second at best. */
async function showTime(due, signal) {
  const milliseconds = due - performance.now();
  if (milliseconds >= 1 && !signal.aborted && !document.hidden) {
    await new Promise((resolve) => setTimeout((signal.onabort = document.onvisibilitychange = resolve), milliseconds));
  }
  return Math.min(due, performance.now());
}
