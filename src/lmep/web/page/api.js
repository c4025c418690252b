// Requests to the server, each with the token.
//
// The token arrives in the address's fragment, which browsers send to nobody. It then lives in localStorage,
// which belongs to this port alone; a cookie would go to every other server on the same host.

export const connection = new EventTarget();

/** Move a token out of the address bar, if there is one there. */
export function takeToken() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (!fragment.has("token")) return false;
  localStorage.setItem("lmep-token", fragment.get("token"));
  fragment.delete("token");
  history.replaceState(null, "", `#${fragment}`);
  return true;
}

takeToken();

/** GET `path` with the parameters `query`, or POST `json` or `form` to it. Throws the server's message. */
export async function request(path, { query = {}, json, form, signal } = {}) {
  const url = new URL(`../api/${path}`, import.meta.url);
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) url.searchParams.append(name, each);
  }
  const headers = { Authorization: `Bearer ${localStorage.getItem("lmep-token")}` };
  if (json) headers["Content-Type"] = "application/json";
  const body = form ?? JSON.stringify(json);
  let response;
  try {
    response = await fetch(url, { method: body ? "POST" : "GET", headers, body, signal });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  }
  if (response.status === 401) connection.dispatchEvent(new Event("locked"));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status} ${response.statusText}.`);
}

export async function ask(path, options = {}) {
  const answer = await (await request(path, options)).json();
  options.signal?.throwIfAborted();
  return answer;
}
