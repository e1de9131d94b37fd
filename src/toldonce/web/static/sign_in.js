// The pages lie under a secret path. A browser that has been there finds it again from /ui/: unlike a cookie, what it
// keeps here is shown to no other port.
if (location.pathname === "/ui/" && localStorage.basePath) location.replace(localStorage.basePath + location.search);
