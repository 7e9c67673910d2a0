// Runs before the first paint, so that a dark page never flashes white.
document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
