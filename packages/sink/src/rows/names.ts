export const KEY_COLUMN = 'key'
export const VALUE_COLUMN = 'value'
