var o={async render({model:t,el:e,host:r}){return(await r.getWidget(t.get("_runtime"))).exports.mount(t,e)}};export{o as default};
