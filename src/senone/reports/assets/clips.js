// Clips that the page does not hold come in scripts, which call `receive`.
let received = {};
window.receive = (more) => (received = more);

function fetchClip(folder, { number, file }) {
  if (!file) return data(`clip-${number}`);
  return new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: `${folder}/${file}` });
    script.onload = () => resolve(received[number]);
    script.onerror = () => reject(`Its sound is in the folder ${decodeURIComponent(folder)}; keep that beside this page.`);
    document.head.append(script);
    script.remove();
  });
}

function soundBytes({ sound }) {
  const letters = atob(sound);
  return new Uint8Array(letters.length).map((_, n) => letters.charCodeAt(n));
}
