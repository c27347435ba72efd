// The back end, which knows the rules and the opponents. All that the page needs of it is
// ask(route, question), for the routes options, view, think, move and review of c3d/web/api.py.

export async function ask(route, question) {
  const request = question && { method: "POST", body: JSON.stringify(question) };
  const response = await fetch(`api/${route}`, request).catch(() => {
    const message = "The server does not answer, so nothing was played. Start c3d serve again, and the game goes on.";
    throw Object.assign(new Error(message), { isOutage: true });
  });
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}
