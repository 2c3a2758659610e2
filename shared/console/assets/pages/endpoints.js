/** @import { Endpoint, Visit } from "../../types.js" */
import { h } from "../dom.js";
import { badge, card, empty, heading, note, table } from "../parts/basics.js";
import { endpointHost, endpointLink, endpointMark } from "../parts/endpoints.js";
import { pagedList } from "../parts/paged.js";

/** @param {Endpoint[]} endpoints */
function rows(endpoints) {
  if (!endpoints.length) return empty(["No endpoint. Save one with ", h("code", {}, "PUT /v1/endpoints/{id}"), "."]);
  return table(endpoints, {
    Endpoint: ({ id }) => endpointLink(id),
    State: (endpoint) => badge(endpointMark(endpoint)),
    Host: endpointHost,
    Events: ({ events, failing }) => [events.join(", "), failing && note(failing.error)],
  });
}

/** @param {Visit} visit */
export default function endpoints({ feeds }) {
  const list = pagedList(feeds, { name: "the endpoints", url: "/v1/endpoints", size: 25 });
  return [
    heading("Endpoints", "Where tasan tells your own systems what happened."),
    card("All endpoints", list.view(rows)),
  ];
}
