// Who is signed in. The service enforces the role; the page only leaves out what would be refused.

import { post, request } from './api.js';

const roles = ['viewer', 'approver', 'operator'];

export let me;

export async function learnWhoIsSignedIn(signal) {
  me ??= await request('me', { signal });
}

export function hasRole(least) {
  return roles.indexOf(me.role) >= roles.indexOf(least);
}

export async function signOut() {
  await post('sign-out');
  location.reload();
}
