// The back end, which knows the rules and the opponents. All that the page needs of it is
// ask(route, question), for the routes of c3d/web/server.py.

const PATIENCE_MS = 3000; // for the options, which take no work; the page asks for them all the time

export async function ask(route, question) {
  const request = question ? { method: "POST", body: JSON.stringify(question) } : { signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`api/${route}`, request).catch(({ name }) => {
    if (name === "TimeoutError") throw Object.assign(new Error("The server is slow to answer. It may be busy, or stuck."), { isDelay: true });
    const message = "The server does not answer, so nothing was played. Start c3d serve again, and the game goes on.";
    throw Object.assign(new Error(message), { isOutage: true });
  });
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}
