// Small values that outlast a reload. Where the browser blocks storage, they last until then.

export function stored(area, key) {
  const attempt = (action) => {
    try {
      return action(window[area]);
    } catch {
      return null;
    }
  };
  let value = attempt((storage) => storage.getItem(key));
  return {
    get: () => value,
    set(next) {
      value = next;
      attempt((storage) => (next === null ? storage.removeItem(key) : storage.setItem(key, next)));
    },
    /** Takes up the value that another tab sets, and then calls `changed`. */
    follow(changed) {
      addEventListener("storage", (event) => {
        if (event.key !== key) return;
        value = event.newValue;
        changed();
      });
    },
  };
}
