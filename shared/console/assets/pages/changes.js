/** @import { Change, Visit } from "../../types.js" */
import { card, heading } from "../parts/basics.js";
import { pagedList } from "../parts/paged.js";
import { appNames, changeMoment, teamLink } from "../parts/teams.js";
import { timeline } from "../parts/timeline.js";
import { browserZone } from "../time.js";

/** @param {Visit} visit */
export default function changes({ feeds }) {
  const apps = appNames(feeds);
  const list = pagedList(feeds, { name: "the changes", url: "/v1/teams/changes", size: 25 });
  const draw = (/** @type {Change[]} */ changes) => {
    const moments = changes.map((change) => ({
      ...changeMoment(change, apps.value),
      text: teamLink(change.team, change.team_name),
    }));
    return timeline(moments, "No team has been changed. Only a rule in enforce mode changes one.");
  };
  return [
    heading("Changes", `What tasan changed in teams, or tried to, in ${browserZone()} time.`),
    card("Newest first", list.view(draw, { uses: [apps] })),
  ];
}
