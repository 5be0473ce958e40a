// What every page shares: forms that upload and report errors in place, live regions, copy buttons and table filters.

/** Fetches a page, a fragment or a figure. A refusal becomes an error with the server's own message. */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The registry cannot be reached. Check that it is running, then try again.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({})); // a proxy's own errors are not JSON
  throw new Error(problem.detail ?? `The registry answered with status ${response.status}.`);
}

export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

export function errorNotice(error) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error", textContent: error.message });
  notice.setAttribute("role", "alert");
  return notice;
}

/** Streams a file to the registry and resolves to its dataset id. `fetch` cannot report an upload's progress. */
function upload(file, progress) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", `/api/v1/datasets?${new URLSearchParams({ name: file.name })}`);
    sending.responseType = "json";
    sending.upload.onprogress = (event) => (progress.value = event.loaded / (event.total || 1));
    sending.onerror = () => reject(new Error(`${file.name} was not sent. If it is a folder, zip it first.`));
    sending.onload = () => {
      if (sending.status < 300) resolve(sending.response.id);
      else reject(new Error(sending.response?.detail ?? `The upload failed with status ${sending.status}.`));
    };
    progress.hidden = false;
    sending.send(file);
  });
}

/** Sends a form without leaving it, so that a refusal keeps what was typed. A file is sent as its dataset's id. */
async function submit(form, button) {
  const fields = new URLSearchParams();
  // The server takes 1,000 fields at most, and a basis can have more types than that.
  const entries = [...new FormData(form)].filter(([, value]) => value !== "");
  const progress = form.querySelector("progress");
  form.querySelector(":scope > [role=alert]")?.remove();
  button.disabled = true;
  try {
    for (const [name, value] of entries) {
      if (!(value instanceof File)) fields.append(name, value);
      else if (value.name) fields.append(name, await upload(value, progress));
    }
    location.assign((await request(form.getAttribute("action"), { method: "POST", body: fields })).url);
  } catch (error) {
    form.appendChild(errorNotice(error)).scrollIntoView({ block: "nearest" });
  } finally {
    button.disabled = false;
    if (progress) progress.hidden = true;
  }
}

/** Keeps the `data-live` elements up to date while the page says `data-poll`, and follows the page if it moves. */
async function poll() {
  try {
    const response = await request(location.href);
    if (response.redirected) return location.replace(response.url);
    const fresh = parse(await response.text());
    for (const region of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(region.id);
      if (next && !next.isEqualNode(region)) region.replaceChildren(...next.childNodes);
    }
    if (fresh.querySelector("[data-poll]")) setTimeout(poll, 500);
  } catch {
    setTimeout(poll, 3000); // a job outlasts a restart of the server
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-in-place]")) return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  const chosen = target.closest(".drop")?.querySelector("[data-chosen]");
  if (chosen) chosen.textContent = target.files[0]?.name ?? "No file is chosen";
});

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard; // browsers allow it only over HTTPS and on loopback
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.parentElement.querySelector("code").textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

for (const input of document.querySelectorAll("[data-filter]")) {
  input.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault()); // it may be in a form
  input.addEventListener("input", () => {
    for (const row of document.querySelectorAll(`#${input.dataset.filter} tbody tr`)) {
      row.hidden = !row.textContent.toLowerCase().includes(input.value.trim().toLowerCase());
    }
  });
}

if (document.querySelector("[data-poll]")) setTimeout(poll, 300);
