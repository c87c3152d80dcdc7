// The page of `vitalmend notify`, which has the notifications and no ward.

import { causeOf, token } from "./api.js";
import { byId, say } from "./dom.js";
import { startNotifications } from "./notifications.js";

const poll = startNotifications(byId("notifications"), {
  shown() {
    byId("sign-in").hidden = true;
    say("trouble", "");
  },
  failed(error) {
    if (error.status !== 401) return say("trouble", `Not updating: ${causeOf(error)}.`);
    poll.stop();
    [byId("sign-in").hidden, byId("refused").hidden] = [false, !token.get()];
  },
});

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  byId("token").value = "";
  poll.start();
};
