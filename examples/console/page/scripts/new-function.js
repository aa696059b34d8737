import { ApiError, call } from "./api.js";
import { assistantPanel } from "./assistant.js";
import { field, fieldRow, input, methodChoice, nameInput, options } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { functionAddress } from "./display.js";
import { element } from "./dom.js";
import { Editor } from "./editor.js";
import { toast } from "./feedback.js";
import { LANGUAGES } from "./languages.js";

/** @param {EnvironmentSummary[]} environments */
function runtimeChoice(environments) {
  const fresh = options(Object.entries(LANGUAGES).map(([name, { title }]) => [name, title]));
  const existing = options(environments.map(({ name }) => [`environment:${name}`, name]));
  const control = element(
    "select",
    { name: "environment" },
    element("optgroup", { label: "A new environment for" }, ...fresh),
    existing.length > 0 && element("optgroup", { label: "An existing environment" }, ...existing),
  );
  const chosen = () => environments.find(({ name }) => control.value === `environment:${name}`);
  return {
    control,
    language: () => (chosen() ? (chosen()?.language ?? null) : control.value),
    fields: () => (chosen() ? { environment: chosen()?.name } : { language: control.value }),
  };
}

/**
 * @param {Record<string, unknown>} settings
 * @param {File} archive
 */
function upload(settings, archive) {
  const data = new FormData();
  for (const [key, value] of Object.entries(settings)) {
    [value].flat().forEach((item) => data.append(key, String(item)));
  }
  data.set("file", archive);
  return data;
}

/**
 * @param {Session} session
 * @param {EnvironmentSummary[]} environments
 */
export function openNewFunction(session, environments) {
  const name = nameInput("name");
  const route = input("route", { placeholder: `${session.prefix ?? ""}/name` });
  const entryPoint = input("entrypoint", { placeholder: "Found in the code" });
  const lifetime = input("ttl", { placeholder: "Never, or such as 2h" });
  const archive = input("file", { type: "file", accept: ".zip,application/zip" });
  const build = element("input", { type: "checkbox", name: "build" });
  const [runtime, methods] = [runtimeChoice(environments), methodChoice(["GET"])];
  const target = () => ({ ...runtime.fields(), entrypoint: entryPoint.value, build: build.checked || "" });
  const editor = new Editor((code) => call("POST", "check", { body: { ...target(), code } }));

  function followRuntime() {
    const language = runtime.language();
    if (editor.isEdited) editor.setLanguage(language);
    else editor.load(LANGUAGES[language ?? ""]?.starter ?? "", { language });
    if (editor.code) editor.check();
  }
  runtime.control.addEventListener("change", followRuntime);
  [entryPoint, build].forEach((control) => control.addEventListener("change", () => editor.check()));
  name.addEventListener("input", () => (route.placeholder = `${session.prefix ?? ""}/${name.value || "name"}`));
  archive.addEventListener("change", () => (editor.element.hidden = Boolean(archive.files?.length)));
  followRuntime();

  async function submit() {
    const settings = { ...target(), name: name.value, route: route.value, methods: methods.chosen(), ttl: lifetime.value };
    const file = archive.files?.[0];
    const body = file ? upload(settings, file) : { ...settings, code: editor.code };
    await call("POST", "functions", { body }).catch((error) => {
      if (error instanceof ApiError && error.diagnostics.length > 0) editor.showDiagnostics(error.diagnostics);
      throw error;
    });
    toast(`Created ${name.value}`);
    editor.markSaved(editor.code);
    location.hash = functionAddress(name.value);
  }

  const closed = new AbortController();
  const assistant = assistantPanel(editor, () => ({ language: runtime.language() }), closed.signal);
  const fields = [
    fieldRow(field("Name", name, "Lower-case letters, digits and hyphens"), field("Environment", runtime.control)),
    fieldRow(field("Route", route), methods.control),
    editor.element,
    session.assistant && element("details", {}, element("summary", {}, "Ask the assistant"), assistant),
    fieldRow(field("Entry point", entryPoint), field("Remove after", lifetime), field("Or upload a zip", archive)),
    element("label", { class: "option" }, build, "Build it on the cluster, installing the dependencies that it lists"),
  ];
  const dialog = openDialog({ title: "New function", kind: "wide", fields, action: "Create", submit, hasUnsavedWork: () => editor.isEdited });
  dialog.addEventListener("close", () => closed.abort());
}
