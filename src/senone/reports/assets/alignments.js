const { folder, listName, clips } = data("index");
const [player, strip, pane] = [$("audio"), $("#strip"), $("#window")];
let chosen, sound, speaker, excerpt;

// In place, by decimation in frequency. The result is in bit-reversed order.
function fourier(real, imaginary, cosines, sines) {
  for (let half = real.length / 2, step = 1; half >= 1; half >>= 1, step *= 2) {
    for (let first = 0; first < real.length; first += 2 * half) {
      for (let k = 0, a = first, b = first + half; k < half; k++, a++, b++) {
        const x = real[a] - real[b], y = imaginary[a] - imaginary[b];
        real[a] += real[b];
        imaginary[a] += imaginary[b];
        real[b] = x * cosines[k * step] + y * sines[k * step];
        imaginary[b] = y * cosines[k * step] - x * sines[k * step];
      }
    }
  }
}

// Wide-band, as phoneticians read it: Hann windows of 8 ms every 2.5 ms, pre-emphasised, over 55 dB.
function spectrogram(samples) {
  const [bits, size, height, span, hop, decibels] = [8, 256, 128, 128, 40, 55];
  const table = (length, f) => Float32Array.from({ length }, (_, n) => f(n));
  const [cosines, sines] = [Math.cos, Math.sin].map((f) => table(height, (n) => f((Math.PI * n) / height)));
  const hann = table(span, (n) => Math.sin((Math.PI * (n + 0.5)) / span) ** 2);
  const bins = table(height, (n) => parseInt([...n.toString(2).padStart(bits, "0")].reverse().join(""), 2));
  const width = Math.ceil(samples.length / hop), levels = new Float32Array(width * height);
  const real = new Float32Array(size), imaginary = new Float32Array(size);
  let loudest = -60;
  for (let x = 0; x < width; x++) {
    const first = x * hop + (hop - span) / 2;
    real.fill(0);
    imaginary.fill(0);
    for (let n = Math.max(1, first); n < Math.min(first + span, samples.length); n++) {
      real[n - first] = hann[n - first] * (samples[n] - 0.95 * samples[n - 1]);
    }
    fourier(real, imaginary, cosines, sines);
    for (let y = 0; y < height; y++) {
      const level = 10 * Math.log10(real[bins[y]] ** 2 + imaginary[bins[y]] ** 2 + 1e-12);
      levels[(height - 1 - y) * width + x] = level;
      loudest = Math.max(loudest, level);
    }
  }
  const image = new ImageData(width, height);
  levels.forEach((level, n) => (image.data[4 * n + 3] = 290 * (1 + (level - loudest) / decibels)));
  const canvas = Object.assign(element("canvas", "spectrogram"), { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function waveform(samples) {
  const hop = 80, width = Math.ceil(samples.length / hop);
  const canvas = Object.assign(element("canvas", "waveform"), { width, height: 56 });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "#0072b2" });
  for (let x = 0; x < width; x++) {
    const part = samples.subarray(x * hop, (x + 1) * hop);
    const [low, high] = [Math.min(...part), Math.max(...part)];
    pen.fillRect(x, 27.5 - 27 * high, 1, 1 + 27 * (high - low));
  }
  return canvas;
}

// On a scale of octaves from 50 to 800 Hz. A pitch of 0 is a frame without voice.
function pitchTrack({ hop, hertz }) {
  const [octave, step] = [30, 3];
  const width = Math.ceil((step * sound.duration) / hop);
  const canvas = Object.assign(element("canvas", "pitch"), { width, height: 4 * octave });
  const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: "#d55e00", lineWidth: 2 });
  hertz.forEach((value, n) => {
    if (value) pen[hertz[n - 1] ? "lineTo" : "moveTo"]((n + 0.5) * step, octave * Math.log2(800 / value));
  });
  pen.stroke();
  canvas.onmousemove = ({ offsetX }) => {
    const value = hertz[Math.floor((offsetX / strip.clientWidth) * (sound.duration / hop))];
    canvas.title = value ? `${value} Hz` : "unvoiced";
  };
  return canvas;
}

const share = (seconds) => `${(100 * seconds) / sound.duration}%`;

function placed(className, text, start, end) {
  const box = element("div", className, [text]);
  start = Math.max(start, 0);
  Object.assign(box.style, { left: share(start), width: share(Math.min(end, sound.duration) - start) });
  return box;
}

const chance = (probability) => `${Math.round(100 * probability)}% right`;

function tier([name, labels]) {
  const boxes = labels.map(([label, start, end, fit, probability]) => {
    const box = placed((probability === null ? fit < 0 : probability < 0.5) ? "label poor" : "label", label, start, end);
    const times = [start, end].map((time) => (chosen.start + time).toFixed(3)).join(" to ");
    box.title = `${label}\n${times} s${fit === null ? "" : `, fit ${fit.toFixed(1)}`}`;
    if (probability !== null) box.title += `, ${chance(probability)}`;
    box.onclick = () => playExcerpt(Math.max(start, 0), end);
    box.onmouseenter = () => strip.append(placed("span", "", start, end));
    box.onmouseleave = () => $("#strip .span")?.remove();
    return box;
  });
  return element("div", `tier ${name}`, boxes);
}

function timeAxis() {
  const ticks = [];
  for (let second = Math.ceil(chosen.start); second < chosen.end; second++) {
    ticks.push(placed("tick", `${second} s`, second - chosen.start, second + 1 - chosen.start));
  }
  return element("div", "axis", ticks);
}

// An <audio> cannot stop on the sample, as a phone needs.
function playExcerpt(start, end) {
  player.pause();
  excerpt?.stop();
  speaker ??= new AudioContext();
  excerpt = new AudioBufferSourceNode(speaker, { buffer: sound });
  excerpt.connect(speaker.destination);
  excerpt.start(0, start, end - start);
}

function zoom() {
  const middle = (pane.scrollLeft + pane.clientWidth / 2) / strip.clientWidth;
  strip.style.width = `${sound.duration * 2 ** $("#zoom").value}px`;
  pane.scrollLeft = middle * strip.clientWidth - pane.clientWidth / 2;
}

function followPlayer() {
  const cursor = $("#strip .cursor");
  if (!cursor) return;
  cursor.style.left = share(player.currentTime);
  if (player.paused) return;
  const x = cursor.offsetLeft - pane.scrollLeft;
  if (x < 0 || x > pane.clientWidth) pane.scrollLeft = cursor.offsetLeft;
  requestAnimationFrame(followPlayer);
}

// It fails only if another clip is chosen meanwhile.
const play = () => player.play().catch(() => {});

async function choose(clip, plays = false) {
  chosen = clip;
  player.pause();
  $("#rows .chosen")?.classList.remove("chosen");
  clip.row.classList.add("chosen");
  try {
    const packed = await fetchClip(folder, clip);
    const { rate, tiers, pitch } = packed, bytes = soundBytes(packed);
    const file = new Blob([bytes], { type: "audio/flac" });
    const decoded = await new OfflineAudioContext(1, 1, rate).decodeAudioData(bytes.buffer);
    if (clip !== chosen) return;
    sound = decoded;
    const earlier = player.src;
    player.src = URL.createObjectURL(file);
    setTimeout(() => URL.revokeObjectURL(earlier), 10000);
    const pictures = [waveform, spectrogram].map((draw) => draw(sound.getChannelData(0)));
    pictures.push(pitchTrack(pitch));
    for (const picture of pictures) {
      picture.onclick = ({ offsetX }) => {
        player.currentTime = (sound.duration * offsetX) / strip.clientWidth;
        play();
      };
    }
    strip.replaceChildren(timeAxis(), ...pictures, ...Object.entries(tiers).map(tier), element("div", "cursor"));
    zoom();
    pane.scrollLeft = ($(".doubts .label")?.offsetLeft ?? 0) - pane.clientWidth / 4;
    $("#chosen").textContent = clip.id;
    if (plays) play();
  } catch (reason) {
    strip.replaceChildren();
    player.removeAttribute("src");
    player.load();
    $("#chosen").textContent = `${clip.id} cannot be shown. ${reason}`;
  }
}

function clipRow(clip) {
  const about = element("span", "about", [element("span", "doubt", [clip.doubts]), clip.text]);
  const verdict = clip.probability === null ? "" : chance(clip.probability);
  const cells = [clip.id, `${clip.start.toFixed(1)}–${clip.end.toFixed(1)} s`, verdict];
  const kinds = ["clip", clip.doubtful && "doubtful", clip === chosen && "chosen"].filter(Boolean);
  clip.row = element("button", kinds.join(" "), [...cells.map((text) => element("span", "", [text])), about]);
  clip.row.title = clip.id;
  clip.row.dataset.mark = clip.mark ?? "";
  clip.row.onclick = () => {
    $("#viewer").scrollIntoView({ block: "nearest" });
    choose(clip);
  };
  return clip.row;
}

const inOrder = [...clips].sort((a, b) => a.number - b.number);
const list = searchableList(
  [clips, inOrder],
  (clip) => `${clip.id} ${clip.speaker} ${clip.doubts} ${clip.text}`,
  clipRow,
);

function step(by, plays = false) {
  const place = list.found.indexOf(chosen) + by;
  if (!list.found[place]) return;
  if (place >= list.rows.childElementCount) list.grow(place + 1);
  choose(list.found[place], plays);
  list.rows.scrollTop = chosen.row.offsetTop - list.rows.clientHeight / 3;
}

$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
$("#zoom").oninput = () => sound && zoom();
player.onplay = player.onseeked = followPlayer;
step(1);
