// Calls the API with the page's session.

const tokenOf = (page) => page.querySelector("meta[name=csrf-token]").content;
let csrfToken = tokenOf(document);

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function call(method, url, body, signal) {
  const headers = {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const send = () =>
    fetch(url, { method, headers: { ...headers, "X-CSRFToken": csrfToken }, body, signal }).catch(() => {
      signal?.throwIfAborted();
      throw new Refused("Cutis cannot be reached. Check the connection and try again.", 503);
    });
  let response = await send();
  if (response.status === 400) {
    // Logging in again changes the token, and reloading to get it would lose a drawing.
    csrfToken = tokenOf(new DOMParser().parseFromString(await (await fetch("/password")).text(), "text/html"));
    response = await send();
  }
  if (response.status === 401) throw new Refused("Your login has ended. Log in in another tab, and then try again here.", 401);
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refused(answer.message ?? `The server answered ${response.status}.`, response.status);
  return answer;
}

// Runs `action` with the buttons of `part` off meanwhile, and shows its error there.
export async function attempt(part, action) {
  if (part.ariaBusy === "true") return;
  const problem = part.querySelector(".problem");
  problem.hidden = true;
  part.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    problem.textContent = error.message;
    problem.hidden = false;
  }
  part.ariaBusy = "false";
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, action);
  });
}

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
