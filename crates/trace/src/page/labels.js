// The page's own words, in English and Chinese.

/** @type {Record<string, [string, string]>} */
const LABELS = {
  language: ["中文", "English"],
  theme: ["Light or dark", "浅色或深色"],
  keys: ["Keys", "快捷键"],
  close: ["Close", "关闭"],
  back: ["Back", "后退"],
  next: ["Next", "前进"],
  step: ["Step", "步骤"],
  stepN: ["Step {}", "第 {} 步"],
  search: ["Search", "搜索"],
  noMatch: ["No match", "没有匹配项"],
  forked: ["forked from {}", "分叉自 {}"],
  subAgent: ["Sub-agent", "子代理"],
  openChild: ["Open the sub-agent", "打开子代理"],
  unfinished: ["Not stopped", "尚未结束"],
  diagram: ["Sequence of hand-overs", "交接时序图"],
  user: ["User", "用户"],
  harness: ["Harness", "框架"],
  model: ["Model", "模型"],
  tool: ["Tool", "工具"],
  steps: ["Steps", "步数"],
  calls: ["Tool calls", "工具调用"],
  tokens: ["Tokens", "Token"],
  cost: ["Cost", "费用"],
  time: ["Time", "用时"],
  window: ["Context", "上下文"],
  estimated: ["Tokens, estimated", "Token（估算）"],
  timeline: ["Where the time went", "时间花在哪里"],
  perStep: ["Tokens per step", "每步 Token"],
  input: ["Input", "输入"],
  cached: ["Cached", "缓存"],
  generated: ["Output", "输出"],
  costSoFar: ["Cost so far", "累计费用"],
  error: ["Errors", "错误"],
  stall: ["Stalls", "停滞"],
  compaction: ["Compactions", "压缩"],
  details: ["Details", "详情"],
  context: ["Context", "上下文"],
  changes: ["Changes", "改动"],
  plan: ["Plan", "计划"],
  added: ["Added to the context", "写入上下文"],
  sinceLast: ["New since the last request", "自上次请求以来的新内容"],
  new: ["new", "新增"],
  contextNote: ["{} entries, about {} tokens. {} new since the previous request.", "共 {} 条，约 {} Token。自上次请求以来新增 {} 条。"],
  earlier: ["Show {} earlier", "显示更早的 {} 条"],
  more: ["Show more ({} left)", "显示更多（还剩 {}）"],
  noChanges: ["No file change is recorded for this step.", "这一步没有记录到文件改动。"],
  changedIn: ["Steps that changed files", "改动了文件的步骤"],

  "kind.task": ["Task", "任务"],
  "kind.message": ["Message", "消息"],
  "kind.resumed": ["Resumed", "继续运行"],
  "kind.interrupted": ["Interrupted", "中断"],
  "kind.configured": ["Settings changed", "设置变更"],
  "kind.notice": ["Notice", "提醒"],
  "kind.request": ["Request", "请求"],
  "kind.reply": ["Reply", "回复"],
  "kind.failure": ["Request failed", "请求失败"],
  "kind.retry": ["Retry", "重试"],
  "kind.fallback": ["Fallback", "改用备用模型"],
  "kind.changed": ["Call changed", "调用被修改"],
  "kind.denied": ["Call denied", "调用被拒绝"],
  "kind.held": ["Call held", "调用待批准"],
  "kind.rewritten": ["Result rewritten", "结果被改写"],
  "kind.question": ["Question", "询问"],
  "kind.approved": ["Approved", "已批准"],
  "kind.declined": ["Declined", "已拒绝"],
  "kind.unattended": ["Nobody answered", "无人应答"],
  "kind.call": ["Call", "调用"],
  "kind.result": ["Result", "结果"],
  "kind.condensed": ["Condensed", "输出已精简"],
  "kind.baseline": ["Check before the work", "改动前的校验"],
  "kind.attempt failed": ["Attempt failed", "尝试失败"],
  "kind.restored": ["Files put back", "文件已还原"],
  "kind.verified": ["Check passed", "校验通过"],
  "kind.rejected": ["Check failed", "校验未通过"],
  "kind.compaction asked": ["Compaction asked", "要求压缩"],
  "kind.compacted": ["Compacted", "上下文已压缩"],
  "kind.rewound": ["Rewound", "已回退"],
  "kind.redone": ["Redone", "已重做"],
  "kind.raced": ["Parallel attempt kept", "保留的并行尝试"],
  "kind.halted": ["Halted", "已中止"],
  "kind.stop": ["Stop", "结束"],
  "kind.event": ["Event", "事件"],

  "role.system": ["System prompt", "系统提示词"],
  "role.tools": ["Tools", "工具定义"],
  "role.user": ["User", "用户"],
  "role.notice": ["Notice", "提醒"],
  "role.reply": ["Reply", "回复"],
  "role.result": ["Result", "结果"],

  "part.text": ["Text", "正文"],
  "part.reasoning": ["Reasoning", "思考"],
  "part.call": ["Tool call", "工具调用"],
  "part.defect": ["Unreadable arguments", "参数无法解析"],
  "part.finish": ["How it ended", "结束方式"],
  "part.model": ["Model", "模型"],
  "part.prompt": ["Prompt", "提示词"],
  "part.digest": ["Digest", "摘要值"],
  "part.arguments": ["Arguments", "参数"],
  "part.output": ["Output", "输出"],
  "part.whole output": ["Whole output", "完整输出"],
  "part.changed": ["Files changed", "改动的文件"],
  "part.diff": ["Diff", "差异"],
  "part.image": ["Image", "图片"],
  "part.summary": ["Summary", "摘要"],
  "part.stubs": ["Shortened results", "缩短后的结果"],
  "part.question": ["Question", "问题"],
  "part.detail": ["Detail", "说明"],
  "part.facts": ["Facts", "附加信息"],
  "part.waiting": ["Waiting call", "等待批准的调用"],
  "part.ended": ["Ended with the run", "随运行结束的任务"],
  "part.receipt": ["Receipt", "凭据"],
  "part.answer": ["Answer", "答案"],

  "reason.answered": ["Answered", "已回答"],
  "reason.failed": ["Failed", "失败"],
  "reason.max_steps": ["Out of steps", "步数用尽"],
  "reason.max_tool_calls": ["Out of tool calls", "工具调用用尽"],
  "reason.max_tokens": ["Out of tokens", "Token 用尽"],
  "reason.max_cost": ["Out of money", "费用用尽"],
  "reason.timeout": ["Out of time", "超时"],
  "reason.stalled": ["Stalled", "停滞"],
  "reason.unverified": ["Unverified", "未通过校验"],
  "reason.awaiting_approval": ["Awaiting approval", "等待批准"],
  "reason.denied": ["Denied", "被拒绝"],
  "reason.interrupted": ["Interrupted", "被中断"],

  "key.← →": ["Back, next", "后退、前进"],
  "key.[ ]": ["Previous step, next step", "上一步、下一步"],
  "key.Home End": ["First, last", "开头、结尾"],
  "key.e E": ["Next error, previous error", "下一个、上一个错误"],
  "key.m M": ["Next mark of any kind, previous", "下一个、上一个标记"],
  "key.1 2 3": ["Details, context, changes", "详情、上下文、改动"],
  "key.i o": ["Into a sub-agent, out of it", "进入、退出子代理"],
  "key.g /": ["Go to a step, search", "跳到某一步、搜索"],
};

let isChinese = navigator.language.toLowerCase().startsWith("zh");

export const switchLanguage = () => (isChinese = !isChinese);
export const locale = () => (isChinese ? "zh-CN" : "en");
export const keyNames = () => Object.keys(LABELS).filter((name) => name.startsWith("key."));

/**
 * The label `name`, with `values` in the places of its `{}`s.
 * @param {string} name
 * @param {...(string | number)} values
 */
export function say(name, ...values) {
  const label = Object.hasOwn(LABELS, name) ? LABELS[name][Number(isChinese)] : name.replace(/^\w+\./, "");
  return label.replaceAll("{}", () => String(values.shift()));
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number */
export const amount = (number) => (number < 10_000 ? number.toLocaleString("en") : COMPACT.format(number));

/** @param {number} dollars */
export const money = (dollars) => `$${dollars.toFixed(dollars > 0 && dollars < 1 ? (dollars < 0.01 ? 4 : 3) : 2)}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.floor(ms / 1000) % 60;
  return `${Math.floor(ms / 60_000)} min${seconds ? ` ${seconds} s` : ""}`;
}
