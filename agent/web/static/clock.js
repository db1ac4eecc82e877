// Times and durations, in the browser's zone.

import { h } from './dom.js';

function span(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return [`${days}d`, `${hours % 24}h`];
  if (hours) return [`${hours}h`, `${minutes % 60}m`];
  return minutes ? [`${minutes}m`, `${seconds % 60}s`] : [`${seconds}s`];
}

function timeElement(time, text) {
  return h('time', { datetime: time, title: new Date(time).toLocaleString() }, text);
}

export function age(time) {
  return timeElement(time, span(Date.now() - Date.parse(time))[0]);
}

export function ago(time) {
  return [age(time), ' ago'];
}

export function moment(time) {
  const format = { weekday: 'short', day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit', timeZoneName: 'short' };
  const date = new Date(time);
  if (date.getFullYear() !== new Date().getFullYear()) format.year = 'numeric';
  return timeElement(time, date.toLocaleString('en', { ...format, hourCycle: 'h23' }));
}

// duration counts on while a run or a step has not ended.
export function duration({ started, ended, result }) {
  if (!started || (!ended && result !== 'running')) return '';
  return span((ended ? Date.parse(ended) : Date.now()) - Date.parse(started)).join(' ');
}
