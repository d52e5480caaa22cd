// File boxes that take dropped files and folders, and add each choice to the last.
"use strict";

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((found, failed) => entry.file(found, failed))];
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const some = await new Promise((found, failed) => reader.readEntries(found, failed));
    if (!some.length) return files;
    files.push(...(await Promise.all(some.map(filesIn))).flat());
  }
}

function described(files) {
  const names = files.slice(0, 3).map((file) => file.name).join(", ");
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  const size = bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
  return `${names}${files.length > 3 ? ` and ${files.length - 3} more` : ""} (${size})`;
}

for (const zone of document.querySelectorAll(".drop")) {
  const [input, output, clear] = ["input", "output", "button"].map((x) => zone.querySelector(x));
  const invitation = output.textContent;
  let held = [];

  const hold = (files) => {
    const unique = new Map(files.map((file) => [`${file.name}/${file.size}`, file]));
    held = [...unique.values()].slice(input.multiple ? 0 : -1);
    held.sort((a, b) => a.name.localeCompare(b.name));
    const list = new DataTransfer();
    for (const file of held) list.items.add(file);
    input.files = list.files;
    output.textContent = held.length ? described(held) : invitation;
    zone.classList.toggle("filled", held.length > 0);
    clear.hidden = !held.length;
    // What was said of other files no longer holds.
    for (const said of input.form.querySelectorAll(".outcome, .refusal")) said.replaceChildren();
    input.form.querySelector(".saved")?.setAttribute("hidden", "");
  };

  input.addEventListener("change", () => hold([...held, ...input.files]));
  clear.addEventListener("click", () => {
    hold([]);
    input.focus();
  });
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", async (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const dropped = [...event.dataTransfer.items]
      .filter((item) => item.kind === "file")
      .map((item) => {
        const entry = item.webkitGetAsEntry();
        return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
      });
    hold([...held, ...(await Promise.all(dropped)).flat()]);
  });
  if (input.files.length) hold([...input.files]);
}
