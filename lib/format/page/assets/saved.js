// Starts a page that carries its own profile.

new Viewer(new Address()).load(JSON.parse(typed('profile', HTMLScriptElement).text));
