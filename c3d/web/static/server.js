// Questions to the server, which knows the rules.

export async function ask(route, question) {
  const request = question && { method: "POST", body: JSON.stringify(question) };
  const response = await fetch(`api/${route}`, request).catch(() => {
    throw new Error("The server does not answer. Start c3d serve again, then reload this page.");
  });
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}
